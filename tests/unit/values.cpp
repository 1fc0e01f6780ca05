// Arithmetic on what is known of registers must cover what the machine would compute.
#include <doctest/doctest.h>

#include <random>

#include "instrumentation/sass/value.hpp"

using warpdog::Comparison;
using warpdog::Index;
using warpdog::sass::Value;

namespace {

// Of an array, only where it starts and how it steps is claimed.
bool covers(Value value, Index number) {
  if (value.count == 1) return number == value.first;
  const Index offset = number - value.first;
  if (value.count == Value::open) return offset % (value.stride & (0 - value.stride)) == 0;
  return offset % value.stride == 0 && offset / value.stride < value.count;
}

struct Known {
  Value value;
  Index number;
};

Known random_known(std::mt19937& random) {
  const auto below = [&](Index limit) { return static_cast<Index>(random() % limit); };
  const Index first = std::array{below(40), 0 - below(40), below(~0U), 0x7fff'fff0 + below(32)}[below(4)];
  if (below(8) == 0) return {{}, first};
  if (below(2) == 0) return {Value::exactly(first), first};
  const Index stride = 1 + below(12), count = 2 + below(40);
  return {{first, stride, count}, first + stride * below(count)};
}

}  // namespace

TEST_CASE("values: every result covers the machine's") {
  std::mt19937 random(1);
  int exact = 0;
  for (int trial = 0; trial < 20'000; ++trial) {
    const auto [a, x] = random_known(random);
    const auto [b, y] = random_known(random);
    const auto bits = static_cast<Index>(random() % 32);
    const auto signed_x = static_cast<std::int32_t>(x), signed_y = static_cast<std::int32_t>(y);
    const auto how = static_cast<Comparison>(random() % 6);
    const Value zero = Value::exactly(0);
    const std::array<std::pair<Value, Index>, 14> results = {
        {{a + b, x + y},
         {-a, 0 - x},
         {a * b, x * y},
         {shift_left(a, Value::exactly(bits)), x << bits},
         {shift_right(a, Value::exactly(bits), false), x >> bits},
         {shift_right(a, Value::exactly(bits), true), signed_x >> bits},
         {logic(a, b, zero, 0xc0), x & y},
         {logic(a, b, zero, 0xfc), x | y},
         {logic(a, b, zero, 0x3c), x ^ y},
         {compare(a, how, b, false), holds(x, how, y)},
         {compare(a, how, b, true), holds(signed_x, how, signed_y)},
         {join(a, b), x},
         {join(a, b), y},
         {widen(a, b), y}}};
    for (std::size_t which = 0; which < results.size(); ++which) {
      if (!covers(results[which].first, results[which].second)) FAIL("trial ", trial, ", result ", which);
      exact += results[which].first.is_exact() ? 1 : 0;
    }
  }
  CHECK(exact > 50'000);
}

TEST_CASE("values: an index that is not known keeps the start of its array") {
  const Value base = Value::exactly(0x410), eight = Value::exactly(8);
  CHECK(Value{} * eight + base == Value{0x410, 8, Value::open});
  CHECK(logic({}, Value::exactly(1), Value::exactly(0), 0xc0) * eight + base == Value{0x410, 8, 2});
  CHECK((Value{} + base).is_unknown());
}
