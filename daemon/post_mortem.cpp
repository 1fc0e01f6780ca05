#include "daemon/post_mortem.hpp"

#include "daemon/diagnosis/diagnose.hpp"
#include "daemon/report/source.hpp"
#include "instrumentation/dump/dump.hpp"
#include "instrumentation/dump/listing.hpp"

namespace warpdog {

Report report_on_dump(const std::filesystem::path& path, const std::string& nvdisasm,
                      const std::vector<std::string>& host_calls, const Kernel& launch) {
  const dump::Core core = dump::read_core(path, launch);
  Report report{.ran_on = "gpu"};
  for (const dump::Gpu& gpu : core.gpus) {
    if (gpu.grids.empty()) continue;
    Snapshot snapshot = dump::snapshot_of(gpu, nvdisasm.empty() ? dump::find_nvdisasm() : nvdisasm);
    snapshot.host_calls = host_calls;
    report.device = snapshot.device.name;
    report.notes.insert(report.notes.end(), snapshot.notes.begin(), snapshot.notes.end());
    for (const Diagnosis& diagnosis : diagnose(snapshot, Duration::max())) report.findings.push_back(diagnosis.finding);
  }
  if (report.findings.empty() && report.notes.empty())
    report.notes.emplace_back("no kernel was running when the dump was taken");
  quote_source(".", report);
  return report;
}

}  // namespace warpdog
