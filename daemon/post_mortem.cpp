#include "daemon/post_mortem.hpp"

#include <fmt/core.h>

#include "daemon/diagnosis/diagnose.hpp"
#include "instrumentation/dump/dump.hpp"
#include "instrumentation/dump/listing.hpp"

namespace warpdog {

std::vector<Snapshot> read_dump(const std::filesystem::path& path, const std::string& nvdisasm, const Kernel& launch) {
  std::vector<Snapshot> snapshots;
  for (const dump::Gpu& gpu : dump::read_core(path, launch).gpus)
    if (!gpu.grids.empty())
      snapshots.push_back(dump::snapshot_of(gpu, nvdisasm.empty() ? dump::find_nvdisasm() : nvdisasm));
  return snapshots;
}

Report report_on_dump(const std::vector<Snapshot>& gpus) {
  Report report{.ran_on = "gpu"};
  for (const Snapshot& snapshot : gpus) {
    report.device = snapshot.device.name;
    report.notes.insert(report.notes.end(), snapshot.notes.begin(), snapshot.notes.end());
    for (const Diagnosis& diagnosis : diagnose(snapshot, Duration::max())) report.findings.push_back(diagnosis.finding);
  }
  if (report.findings.empty() && report.notes.empty())
    report.notes.emplace_back("no kernel was running when the dump was taken");
  return report;
}

void locate_runaway(Finding& finding, const std::vector<Snapshot>& gpus) {
  const std::vector<Suspect>& suspects = finding.culprits.empty() ? finding.candidates : finding.culprits;
  if (finding.kind != Kind::runaway || suspects.empty()) return;
  const Group& runaway = suspects.front().who;
  const Wait* best = nullptr;
  const auto rank = [](const Wait* wait) {
    return wait == nullptr ? 0 : wait->primitive == Primitive::loop ? 3 : wait->is_poll ? 2 : 1;
  };
  for (const Snapshot& gpu : gpus)
    for (const Wait& wait : gpu.waits)
      if (gpu.kernels[wait.kernel].grid == runaway.grid && rank(&wait) > rank(best) &&
          std::ranges::any_of(wait.waiters, [&](const Waiter& who) { return contains(runaway.blocks, who.block); }))
        best = &wait;
  if (best == nullptr) return;
  finding.site = best->site;
  finding.stack = best->stack;
  finding.advice = "check that the loop ends; if the work is only slow, call progress() in it";
  finding.basis = fmt::format("it is {} {}, and has given no sign of life",
                              best->primitive == Primitive::loop ? "in" : "at", best->name);
}

}  // namespace warpdog
