#include <doctest/doctest.h>

#include <random>

#include "instrumentation/interposer/backlog.hpp"

TEST_CASE("interposer: however a backlog grows and shrinks, it counts its work and loses no event") {
  using namespace warpdog::interposer;
  std::mt19937 random(1);
  std::vector<char> events(5000);
  std::vector<Handle> spare;
  std::size_t recorded = 0;
  Backlog backlog;
  for (word serial = 1; serial <= events.size(); ++serial) {
    if (random() % 8 != 0) {
      backlog.add(serial, {random() % 10 == 0 ? Work::Kind::graph : Work::Kind::transfer}, nullptr);
    } else {
      backlog.close(serial, false);
      recorded += backlog.set_end(serial, random() % 10 != 0 ? &events[serial - 1] : nullptr) ? 1 : 0;
    }
    if (const word ended = serial - std::min<word>(serial, random() % 50); random() % 20 == 0) {
      backlog.drop_through(ended, spare);
      REQUIRE((backlog.empty() || backlog.oldest().last > ended));
    }
    std::uint32_t slots = backlog.open().slots;
    for (const Span& span : backlog.closed()) slots += span.slots;
    REQUIRE(backlog.slots() == slots);
  }
  backlog.drop_through(events.size(), spare);
  CHECK(backlog.empty());
  CHECK(std::set(spare.begin(), spare.end()).size() == recorded);
  CHECK(spare.size() == recorded);
}
