#include "tools/cli/post_mortem.hpp"

#include "daemon/report/wording/wording.hpp"
#include "instrumentation/dump/reader.hpp"

namespace warpdog {

Report report_on_dump(const std::filesystem::path& path, const std::string& nvdisasm) {
  const Diagnosis diagnosis = diagnose(dump::snapshot_of(dump::read_core(path).gpus, nvdisasm));
  // There is no job to decide about, so all is told.
  std::vector<Decision> all;
  for (std::size_t index = 0; index < diagnosis.findings.size(); ++index)
    all.push_back({index, index, Response::report});
  Report report = word_report(diagnosis, all);
  report.ran_on = Platform::gpu;
  if (diagnosis.graph.views.empty()) report.notes.emplace_back("no kernel was running when the dump was taken");
  return report;
}

}  // namespace warpdog
