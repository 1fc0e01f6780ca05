#include "tools/cli/post_mortem.hpp"

#include <fmt/core.h>

#include "daemon/diagnosis/compare.hpp"
#include "daemon/report/wording/wording.hpp"
#include "instrumentation/dump/reader.hpp"

namespace warpdog {
namespace {

dump::Core read_named(const DumpFile& file) {
  try {
    return dump::read_core(file.path);
  } catch (const std::runtime_error& failure) {
    throw std::runtime_error(fmt::format("{} is not a whole GPU core dump: {}", file.name, failure.what()));
  }
}

// Two dumps of one stop of the device are the same in every lane.
bool has_run_between(const dump::Core& one, const dump::Core& other) {
  const auto places_in = [](const dump::Core& core) {
    std::vector<Address> places;
    for (const dump::Gpu& gpu : core.gpus)
      for (const dump::Grid& grid : gpu.grids)
        for (const dump::Block& block : grid.resident)
          for (const dump::Warp& warp : block.warps)
            for (const dump::Lane& lane : warp.lanes) places.push_back(lane.pc);
    return places;
  };
  return places_in(one) != places_in(other);
}

bool share_a_launch(const std::vector<DeviceView>& compared) {
  return std::ranges::any_of(compared, [](const DeviceView& view) {
    return std::ranges::any_of(view.launches, [](const Launch& launch) { return launch.run_time.has_value(); });
  });
}

}  // namespace

Report report_on_dumps(const std::vector<DumpFile>& dumps, const std::string& nvdisasm, DumpTimes times) {
  dump::Programs programs(nvdisasm);
  std::vector<DeviceView> views;
  std::optional<dump::Core> before;
  for (const DumpFile& file : dumps) {
    dump::Core core = read_named(file);
    const bool is_later = before && (times == DumpTimes::known_to_be_apart || has_run_between(*before, core));
    views = compare(views, dump::snapshot_of(core.gpus, programs).views, is_later ? proof_interval : Duration::zero());
    before = std::move(core);
  }
  const bool is_compared = share_a_launch(views);
  for (DeviceView& view : views) {
    view.silent = {};
    for (Launch& launch : view.launches) launch.run_time.reset();
  }
  const Diagnosis diagnosis = diagnose({std::move(views)});
  // There is no job to decide about, so all is told.
  std::vector<Decision> all;
  for (std::size_t index = 0; index < diagnosis.findings.size(); ++index)
    all.push_back({index, index, Response::report});
  Report report = word_report(diagnosis, all);
  report.ran_on = Platform::gpu;
  if (diagnosis.graph.views.empty()) report.notes.emplace_back("no kernel was running when the dump was taken");
  if (!is_compared && !all.empty())
    report.notes.emplace_back(
        dumps.size() == 1
            ? "one dump is one instant, at which a healthy kernel can look like this; a later one beside it tells who "
              "moves"
            : "no launch is in both of the last two dumps, so this is one instant of a kernel that may be healthy");
  return report;
}

}  // namespace warpdog
