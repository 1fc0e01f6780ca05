#include "tools/explore/shrink.hpp"

#include <fmt/format.h>

namespace warpdog {
namespace {

using layout::word;

Schedule with_plain_timing(Schedule schedule) {
  schedule.seed = schedule.delays = schedule.span = 0;
  return schedule;
}

class Shrinker {
 public:
  Shrinker(Trials& trials, const Space& space, Trial failure, std::size_t rarity)
      : trials_(trials), space_(space), best_(std::move(failure)), tries_(std::max<std::size_t>(32, 12 * rarity)) {}

  Shrunk shrink() {
    drop_timing();
    drop_disorder();
    drop_timing();
    const std::string size = space_.adapts ? size_in_sms() : size_in_blocks();
    drop_timing();
    for (word delays = 0; delays < now().delays; delays = std::max<word>(1, 2 * delays))
      if (fails_with(changed(&Schedule::delays, delays), 1)) break;
    const bool needs_company =
        size.empty() && space_.blocks > 1 && !Shrinker(*this).fails_with(changed(&Schedule::room, 1), tries_);
    // What has not been seen to pass is not known to be needed.
    if (trials_.is_cut_off()) return {best_, {"not known: the budget ran out while shrinking"}};

    std::vector<std::string> needs;
    const bool is_plain = now().starts == 0 && now().seed == 0;
    if (!size.empty())
      needs.push_back((is_plain ? "any GPU " : "a GPU ") + size +
                      (now().seed != 0 ? fmt::format(", as far as {} tries on others show", tries_) : ""));
    if (needs_company) needs.emplace_back("only if several blocks run at once");
    if (now().starts != 0) needs.emplace_back("only if blocks start out of order");
    if (now().seed != 0)
      needs.push_back(
          now().delays == 0
              ? "only if its threads run in a certain order"
              : fmt::format("only with certain timing: threads held up at no more than {} of their accesses",
                            now().delays));
    if (needs.empty())
      needs.emplace_back("nothing special: it fails on a GPU of any size, with blocks in order and plain timing");
    return {best_, needs};
  }

 private:
  [[nodiscard]] const Schedule& now() const { return best_.schedule; }

  [[nodiscard]] Schedule changed(word Schedule::*field, word value) const {
    Schedule schedule = now();
    if (field == &Schedule::room || field == &Schedule::sms) schedule.room = schedule.sms = 0;
    schedule.*field = value;
    return schedule;
  }

  // A change may move the failure to other seeds, so those are tried too. The one that fails becomes the best.
  bool fails_with(const Schedule& schedule, std::size_t tries, bool may_add_timing = false) {
    const bool has_timing = schedule.seed != 0 || may_add_timing;
    const auto plan = [&](std::size_t number) {
      const Schedule other = number == 0 ? schedule : space_.shaken(schedule, ~number);
      return has_timing ? other : with_plain_timing(other);
    };
    auto found = trials_.find(has_timing || schedule.starts > 1 ? tries : 1, plan, [&](const Trial& trial) {
      return trial.has_failed() && trial.has_hung() == best_.has_hung();
    });
    if (found) best_ = std::move(*found);
    return found.has_value();
  }

  void drop_timing() {
    if (now().seed != 0) fails_with(with_plain_timing(now()), 16);
  }

  void drop_disorder() {
    if (now().starts != 0 && !fails_with(changed(&Schedule::starts, 0), tries_, true) && now().starts != 1)
      fails_with(changed(&Schedule::starts, 1), 1);
  }

  std::string size_in_blocks() {
    word passes = space_.largest_room(), fails = now().room;
    if (fails == 0 && space_.blocks <= space_.room_on(now().sms)) return "";
    if (fails >= passes || fails_with(changed(&Schedule::room, passes), tries_))
      return passes >= space_.blocks ? ""
                                     : fmt::format("that holds {} blocks or fewer; larger ones were not tried", passes);
    const Schedule first = now();
    // Most often all blocks are needed.
    for (word room = passes - 1; room > fails; room = (fails + passes) / 2)
      (fails_with(changed(&Schedule::room, room), tries_) ? fails : passes) = room;
    return fails == 0 ? fmt::format("with {} SMs", first.sms) : fmt::format("that holds fewer than {} blocks", passes);
  }

  std::string size_in_sms() {
    std::set<word> failing{now().sms}, passing;
    for (const word sms : {16U, 8U, 2U, 1U})
      if (!failing.contains(sms)) (fails_with(changed(&Schedule::sms, sms), tries_) ? failing : passing).insert(sms);
    return passing.empty()
               ? ""
               : fmt::format("with {} SMs, but not {}", fmt::join(failing, " or "), fmt::join(passing, " or "));
  }

  Trials& trials_;
  const Space& space_;
  Trial best_;
  std::size_t tries_;
};

}  // namespace

Shrunk shrink(Trials& trials, const Space& space, Trial failure, std::size_t rarity) {
  return Shrinker(trials, space, std::move(failure), rarity).shrink();
}

}  // namespace warpdog
