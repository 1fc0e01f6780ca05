// What is known of a 32-bit register without running the code: a number, a progression of numbers, or an array with an
// unknown index. Arithmetic wraps, and errs towards knowing less.
#pragma once

#include "instrumentation/model/sample.hpp"

namespace warpdog::sass {

// pointer + first + stride * k, for k from 0 to below count
struct Value {
  static constexpr Index open = Addresses::open;

  // Which index it has been computed from. Only such values are followed through a shuffle or shared memory.
  enum class Origin : std::uint8_t { plain, thread_index, block_index, cluster_rank };

  Index first = 0, stride = 1, count = open;
  Index pointer = 0;  // if not zero, it names a value that is the same for the whole launch, but not known
  Origin origin = Origin::plain;

  static Value exactly(Index number) { return {number, 0, 1}; }
  static Value from(Index first, Index count);
  // The same key gives the same pointer.
  static Value named_by(std::initializer_list<std::uint64_t> key);

  [[nodiscard]] bool is_exact() const { return count == 1 && pointer == 0; }
  [[nodiscard]] bool is_unknown() const { return count == open && stride == 1 && pointer == 0; }
  [[nodiscard]] std::optional<Index> exact() const { return is_exact() ? std::optional(first) : std::nullopt; }

  // As the addresses of accesses of this size, counted from its pointer.
  [[nodiscard]] Addresses addresses(Index size) const { return {first, stride, count, size}; }

  auto operator<=>(const Value&) const = default;
};

Value operator+(Value a, Value b);
Value operator-(Value a);
Value operator*(Value a, Value b);
Value shift_left(Value a, Value bits);
Value shift_right(Value a, Value bits, bool is_signed);
// Bit i of `table` is the result where the bits of a, b and c spell i.
Value logic(Value a, Value b, Value c, Index table);
// 1, 0, or either.
Value compare(Value a, Comparison how, Value b, bool is_signed);

// Covers both.
Value join(Value a, Value b);
// The same, but it gives up on bounds that keep growing, so that a loop's values settle.
Value widen(Value before, Value now);

}  // namespace warpdog::sass
