#include "daemon/report/wording/wording.hpp"

#include "daemon/diagnosis/join.hpp"
#include "daemon/report/wording/findings.hpp"

namespace warpdog {
namespace {

const char* option_for(Timeout timeout) { return timeout == Timeout::stall ? "--stall-timeout" : "--kernel-timeout"; }

ReportedFinding word_finding(const Diagnosis& diagnosis, const Decision& decision) {
  const Finding& finding = diagnosis.findings[decision.finding];
  const Launch& launch = diagnosis.graph.launches[finding.launch];
  const DeviceView& view = diagnosis.view_of(finding);
  const Duration age = age_of(diagnosis, decision);
  ReportedFinding words{
      .kind = finding.kind,
      .certainty = finding.certainty,
      .severity = is_error(decision.response) ? Severity::error : Severity::warning,
      .kernel = name_of_launch(diagnosis.graph, finding.launch),
      .grid = launch.grid,
      .block = launch.block,
      .site = finding.site,
      .evidence = view.evidence,
      .process = view.id.process.pid,
      .diagnosed_ms = static_cast<Index>(age / std::chrono::milliseconds(1)),
      .would_end = decision.response == Response::warn && decision.timeout ? option_for(*decision.timeout) : ""};
  std::visit(
      [&](const auto& details) {
        wording::describe({diagnosis.graph, finding, decision}, details, words);
      },
      finding.details);
  return words;
}

const char* note_on(Decision::Obstacle obstacle) {
  return obstacle == Decision::Obstacle::not_recoverable
             ? "cannot recover: that needs every stalled block to be in a wait, with on_stall::recover"
             : "aborted after all: the table of divergent barriers that may go on is full";
}

}  // namespace

Report word_report(const Diagnosis& diagnosis, const std::vector<Decision>& decisions) {
  const WaitGraph& graph = diagnosis.graph;
  Report report;
  const auto note = [&](const std::string& text) {
    if (std::ranges::count(report.notes, text) == 0) report.notes.push_back(text);
  };
  std::set<std::size_t> views;
  for (const Decision& decision : decisions) {
    report.findings.push_back(word_finding(diagnosis, decision));
    views.insert(graph.view_indices[diagnosis.findings[decision.finding].launch]);
  }
  // A sample that has given no finding must say why.
  for (std::size_t view = 0; view < graph.views.size(); ++view)
    if (samples_a_gpu(graph.views[view].evidence) &&
        std::ranges::none_of(graph.waits, [&](const Wait& wait) { return graph.view_indices[wait.launch] == view; }))
      views.insert(view);
  for (const std::size_t view : views) {
    const Device& device = graph.views[view].device;
    report.ran_on = device.is_cpu_executor ? Platform::cpu_executor : Platform::gpu;
    if (report.device.empty()) report.device = device.name;
    std::ranges::for_each(word_notes(graph, view), note);
  }
  for (const Decision& decision : decisions) {
    if (decision.obstacle) note(note_on(*decision.obstacle));
    if (is_error(decision.response) && decision.timeout == Timeout::kernel && decision.finding != decision.trigger)
      note("a kernel has run for longer than --kernel-timeout allows");
  }
  return report;
}

}  // namespace warpdog
