#include "daemon/post_mortem.hpp"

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

}  // namespace warpdog
