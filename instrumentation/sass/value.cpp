#include "instrumentation/sass/value.hpp"

#include <bit>
#include <boost/container_hash/hash.hpp>
#include <numeric>

namespace warpdog::sass {
namespace {

using Origin = Value::Origin;
using Wide = std::int64_t;

constexpr Index word_bits = 32;

// `extent` is the distance from the first number to the last, if there is a last.
Value progression(Index first, Wide stride, std::optional<Wide> extent, Index pointer = 0) {
  if (extent == 0) return {first, 0, 1, pointer};
  if (stride >= index_limit) return {};
  if (extent && *extent < index_limit)
    return {first, static_cast<Index>(stride), static_cast<Index>(*extent / stride + 1), pointer};
  // An index that is not known has no start either. Only once it is scaled does what is added to it make an array.
  return {stride == 1 ? 0 : first, static_cast<Index>(stride), Value::open, pointer};
}

std::optional<Wide> extent_of(Value a) {
  return a.count == Value::open ? std::nullopt : std::optional(Wide{a.stride} * (a.count - 1));
}

struct Bounds {
  Wide least, most;
};

std::optional<Bounds> bounds_of(Value a, bool is_signed) {
  const auto extent = extent_of(a);
  const Wide least = is_signed ? Wide{static_cast<std::int32_t>(a.first)} : Wide{a.first};
  if (!extent || a.pointer != 0 || least + *extent >= Wide{1} << (word_bits - (is_signed ? 1 : 0))) return std::nullopt;
  return Bounds{least, least + *extent};
}

Value derived(Value result, Value a, Value b) {
  for (const Origin origin : {Origin::block_index, Origin::thread_index})
    if ((a.origin == origin || b.origin == origin) && !result.is_unknown()) result.origin = origin;
  return result;
}

// The bits that are the same in all of its numbers: those above its span, and those below its stride.
Index fixed_high_bits(Value a) {
  const auto bounds = bounds_of(a, false);
  if (!bounds) return 0;
  const int varying = static_cast<int>(std::bit_width(static_cast<Index>(bounds->least ^ bounds->most)));
  return static_cast<Index>(~Wide{0} << varying);
}

Index fixed_bits(Value a) {
  if (a.pointer != 0) return 0;
  return fixed_high_bits(a) | (a.count == 1 ? ~0U : (a.stride & (0 - a.stride)) - 1);
}

Index apply_table(Index a, Index b, Index c, Index table) {
  Index result = 0;
  for (Index row = 0; row < 8; ++row)
    if ((table >> row & 1) != 0)
      result |= ((row & 4) != 0 ? a : ~a) & ((row & 2) != 0 ? b : ~b) & ((row & 1) != 0 ? c : ~c);
  return result;
}

Value truth(bool always, bool never) {
  return always ? Value::exactly(1) : never ? Value::exactly(0) : Value::from(0, 2);
}

}  // namespace

Value Value::from(Index first, Index count) { return progression(first, 1, Wide{count} - 1); }

Value Value::named_by(std::initializer_list<std::uint64_t> key) {
  const std::size_t hash = boost::hash_range(key.begin(), key.end());
  return {0, 0, 1, static_cast<Index>(hash ^ hash >> word_bits) | 1};
}

Value operator+(Value a, Value b) {
  if (a.pointer != 0 && b.pointer != 0) return {};
  const auto one = extent_of(a), other = extent_of(b);
  return derived(progression(a.first + b.first, std::gcd(a.stride, b.stride),
                             one && other ? std::optional(*one + *other) : std::nullopt, a.pointer | b.pointer),
                 a, b);
}

Value operator-(Value a) {
  if (a.pointer != 0) return {};
  return derived(progression(0 - a.first - static_cast<Index>(extent_of(a).value_or(0)), a.stride, extent_of(a)), a, a);
}

Value operator*(Value a, Value b) {
  if (!b.is_exact()) return a.is_exact() ? b * a : Value{};
  if (b.first <= 1) return derived(b.first == 1 ? a : b, a, b);
  if (a.pointer != 0) a = {};
  if (!a.is_exact() && b.first > index_limit) return -(a * -b);
  const auto extent = extent_of(a);
  return derived(progression(a.first * b.first, Wide{a.stride} * b.first,
                             extent ? std::optional(*extent * b.first) : std::nullopt),
                 a, b);
}

Value shift_left(Value a, Value bits) {
  // The top byte of a shared address is the block's rank in its cluster. Addresses are compared without it.
  constexpr Index rank_shift = 24;
  if (!bits.is_exact()) return {};
  if (bits.first >= word_bits || (a.origin == Origin::cluster_rank && bits.first == rank_shift))
    return Value::exactly(0);
  return a * Value::exactly(1U << bits.first);
}

Value shift_right(Value a, Value bits, bool is_signed) {
  if (!bits.is_exact() || bits.first >= word_bits) return {};
  const auto bounds = bounds_of(a, is_signed);
  if (!bounds) return {};
  const Wide least = bounds->least >> bits.first;
  return derived(progression(static_cast<Index>(least), 1, (bounds->most >> bits.first) - least), a, a);
}

// Each bit of the result is fixed if it is the same whatever the inputs' other bits are.
Value logic(Value a, Value b, Value c, Index table) {
  const auto ends = [](Value of) { return std::array{of.first & fixed_bits(of), of.first | ~fixed_bits(of)}; };
  Index always = ~0U, ever = 0;
  for (const Index x : ends(a)) {
    for (const Index y : ends(b)) {
      for (const Index z : ends(c)) {
        always &= apply_table(x, y, z, table);
        ever |= apply_table(x, y, z, table);
      }
    }
  }
  const Index varying = always ^ ever;
  // Rounding an index down leaves it an index.
  constexpr Index plausible_mask = 1U << 20;
  if (varying >= plausible_mask) return {};
  return derived(derived(progression(always, varying & (0 - varying), varying), a, b), c, c);
}

Value compare(Value a, Comparison how, Value b, bool is_signed) {
  const auto x = bounds_of(a, is_signed), y = bounds_of(b, is_signed);
  if (!x || !y) return Value::from(0, 2);
  const bool are_same = a.is_exact() && b.is_exact() && a.first == b.first;
  const bool are_apart = x->most < y->least || y->most < x->least;
  switch (how) {
    case Comparison::equal: return truth(are_same, are_apart);
    case Comparison::not_equal: return truth(are_apart, are_same);
    case Comparison::below: return truth(x->most < y->least, x->least >= y->most);
    case Comparison::at_least: return truth(x->least >= y->most, x->most < y->least);
    case Comparison::above: return truth(x->least > y->most, x->most <= y->least);
    case Comparison::at_most: break;
  }
  return truth(x->most <= y->least, x->least > y->most);
}

Value join(Value a, Value b) {
  if (a == b) return a;
  if (a.pointer != b.pointer) return {};
  if (static_cast<std::int32_t>(b.first - a.first) < 0) std::swap(a, b);
  const Wide gap = b.first - a.first;
  const auto one = extent_of(a), other = extent_of(b);
  return progression(a.first, std::gcd(gap, Wide{std::gcd(a.stride, b.stride)}),
                     one && other ? std::optional(std::max(*one, gap + *other)) : std::nullopt, a.pointer);
}

Value widen(Value before, Value now) {
  const Value both = join(before, now);
  if (both == before || before.count == 1 || both.count == 1) return both;
  return progression(before.count == Value::open ? before.first : both.first, both.stride, std::nullopt, both.pointer);
}

}  // namespace warpdog::sass
