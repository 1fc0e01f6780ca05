#include "daemon/diagnosis/runaway.hpp"

#include <fmt/core.h>

namespace warpdog {

void locate_runaway(Finding& finding, const std::vector<Snapshot>& gpus) {
  const std::vector<Suspect>& suspects = finding.culprits.empty() ? finding.candidates : finding.culprits;
  if (finding.kind != Kind::runaway || suspects.empty()) return;
  const Group& runaway = suspects.front().who;
  const Wait* best = nullptr;
  const auto rank = [](const Wait* wait) {
    return wait == nullptr ? 0 : wait->primitive == Primitive::loop ? 3 : wait->is_poll ? 2 : 1;
  };
  // Of a holder in another launch, only the grid and perhaps the name are known.
  const bool is_own = runaway.kernel.empty();
  const std::string name = short_name(is_own ? finding.kernel : runaway.kernel);
  const auto fits = [&](const Kernel& kernel) {
    return kernel.grid == runaway.grid && (!is_own || kernel.block == finding.block);
  };
  const bool is_named = std::ranges::any_of(gpus, [&](const Snapshot& gpu) {
    return std::ranges::any_of(gpu.kernels,
                               [&](const Kernel& kernel) { return fits(kernel) && short_name(kernel.name) == name; });
  });
  std::set<const Kernel*> fitting;
  for (const Snapshot& gpu : gpus) {
    for (const Wait& wait : gpu.waits) {
      const Kernel& kernel = gpu.kernels[wait.kernel];
      if (!fits(kernel) || (is_named && short_name(kernel.name) != name) ||
          std::ranges::none_of(wait.waiters, [&](const Waiter& who) { return contains(runaway.blocks, who.block); }))
        continue;
      fitting.insert(&kernel);
      if (rank(&wait) > rank(best)) best = &wait;
    }
  }
  if (fitting.size() != 1) return;
  finding.site = best->site;
  finding.stack = best->stack;
  finding.advice = "check that the loop ends; if the work is only slow, call progress() in it";
  finding.basis = fmt::format("it is {} {}, and has given no sign of life",
                              best->primitive == Primitive::loop ? "in" : "at", best->name);
}

}  // namespace warpdog
