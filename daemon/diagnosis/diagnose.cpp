#include "daemon/diagnosis/diagnose.hpp"

#include "daemon/diagnosis/explain.hpp"

namespace warpdog {

std::vector<Diagnosis> diagnose(const Snapshot& snapshot, Duration stall_timeout) {
  std::vector<Diagnosis> found;
  const auto add = [&](const Cause& cause, bool proven) {
    WaitSet waits = cause.victims;
    waits.insert(cause.waits.begin(), cause.waits.end());
    found.push_back({explain(snapshot, cause, proven), waits});
  };

  const Stuck proven(snapshot);
  for (const Cause& cause : find_causes(snapshot, proven)) add(cause, true);
  if (std::ranges::none_of(snapshot.waits, [&](const Wait& wait) { return wait.waited >= stall_timeout; }))
    return found;

  const Stuck inferred = proven.giving_up_after(stall_timeout);
  for (const Cause& cause : find_causes(snapshot, inferred))
    if (std::ranges::none_of(cause.waits, [&](std::size_t wait) { return proven.waits().contains(wait); }))
      add(cause, snapshot.is_final);

  // Being passed over once or twice is bad luck, and a resource that has gone still is a stall of another kind.
  constexpr std::uint64_t again_and_again = 10;
  std::map<std::pair<std::size_t, Site>, Cause> starved;
  for (std::size_t index = 0; index < snapshot.waits.size(); ++index)
    if (const Wait& wait = snapshot.waits[index];
        wait.waited >= stall_timeout && wait.overtaken >= again_and_again && !inferred.waits().contains(index))
      starved.try_emplace({wait.kernel, wait.site}, Cause{Kind::starved}).first->second.waits.push_back(index);
  for (const auto& [where, cause] : starved) add(cause, false);
  return found;
}

}  // namespace warpdog
