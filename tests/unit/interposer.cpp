#include <doctest/doctest.h>

#include <random>
#include <set>

#include "instrumentation/interposer/streak.hpp"

TEST_CASE("interposer: however streaks are handed over, marks stay in order and no event is lost or in two places") {
  using namespace warpdog::interposer;
  std::mt19937 random(1);
  std::array<char, 2> contexts{}, streams{};
  std::vector<char> events(4000);
  std::size_t made = 0;
  std::array<Streak, 3> streaks;
  PendingEvents pending;
  std::map<Queue, std::vector<word>> expected;
  std::map<Handle, const void*> context_of;

  for (word serial = 1; serial <= events.size(); ++serial) {
    Streak& streak = streaks[random() % streaks.size()];
    if (streak.queue().context == nullptr || random() % 150 == 0)
      streak.move_to({&contexts[random() % 2], &streams[random() % 2]}, pending);
    const Queue queue = streak.queue();
    if (streak.event() == nullptr) {
      for (int i = 0; i < 20 && made < events.size(); ++i) {
        Handle event = &events[made++];
        context_of[event] = queue.context;
        pending.put_back(queue.context, {&event, 1});
      }
      streak.restart(queue, pending);
    }
    REQUIRE(context_of[streak.event()] == queue.context);
    streak.add(serial, nullptr, {});
    expected[queue].push_back(serial);

    if (random() % 500 == 0) {
      Handle ended = &contexts[random() % 2];
      pending.forget(ended);
      for (Streak& each : streaks) each.forget(ended);
      std::erase_if(expected, [&](const auto& entry) { return entry.first.context == ended; });
      std::erase_if(context_of, [&](const auto& entry) { return entry.second == ended; });
    }
    if (random() % 100 != 0) continue;
    for (Streak& each : streaks) each.hand_over(pending);
    std::map<Queue, std::vector<word>> found;
    std::set<Handle> in_use;
    for (const auto& [its_queue, marks] : pending.all()) {
      for (const Mark& mark : marks) {
        found[its_queue].push_back(mark.serial);
        REQUIRE(in_use.insert(mark.event).second);
      }
    }
    REQUIRE((found == expected));
    pending.drop(queue, serial - 1);
    if (expected.contains(queue)) expected[queue] = {serial};
  }

  for (Streak& streak : streaks) streak.restart({}, pending);
  for (const auto& entry : expected) pending.drop(entry.first, events.size());
  std::vector<Handle> spare(events.size());
  CHECK(pending.take_spares(contexts.data(), spare) + pending.take_spares(&contexts[1], spare) == context_of.size());
}
