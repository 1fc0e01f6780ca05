#include "daemon/report/wording/hosts.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "daemon/report/wording/phrases.hpp"

namespace warpdog {
namespace {

// With nothing but its name if there are no lines.
Event place_in(const CallStack& stack) {
  constexpr std::size_t longest_name = 60;
  const Frame* frame = users_frame(stack);
  if (frame == nullptr) return {};
  const std::string function = kernel_text(frame->function);
  if (frame->site.line != 0)
    return {frame->function.empty() || function.size() > longest_name ? "" : "in " + function, frame->site};
  return {fmt::format("in {} of {} (-g gives the line)", function,
                      std::filesystem::path(frame->library).filename().string())};
}

Event line_of(const ThreadStack& thread, const HostState& host) {
  constexpr Index stale_ms = 1000;
  Event event = place_in(thread.stack);
  std::vector<std::string> parts;
  if (!event.text.empty()) parts.push_back(event.text);
  parts.push_back(!thread.call.empty() ? "blocked in " + thread.call
                  : thread.is_running  ? "busy"
                                       : "blocked outside CUDA");
  if (thread.alike != 0) parts.push_back(fmt::format("as are {} more threads", thread.alike));
  if (host.age_ms >= stale_ms)
    parts.push_back(fmt::format("as of {} before", duration_text(std::chrono::milliseconds(host.age_ms))));
  event.text = fmt::format("{}", fmt::join(parts, ", "));
  return event;
}

}  // namespace

std::vector<Event> host_lines(const HostState& host) {
  std::vector<Event> lines;
  for (const ThreadStack& thread : host.threads)
    if (!thread.call.empty()) lines.push_back(line_of(thread, host));
  // A backward pass, for one, blocks in a thread that has no line of the user's.
  if (!host.threads.empty() && host.threads.front().call.empty() &&
      std::ranges::all_of(lines, [](const Event& line) { return line.site == Site{}; }))
    lines.insert(lines.begin(), line_of(host.threads.front(), host));
  return lines;
}

void describe_host(const HostState& host, ReportedFinding& finding) {
  if (!host.test.empty()) finding.test = host.test;
  if (!host.threads.empty()) finding.host = host_lines(host);
  const auto is_its = [&](const LaunchOrigin& origin) {
    return short_name(origin.kernel) == short_name(finding.kernel);
  };
  // A graph is launched under another name than its kernels have.
  const auto origin = host.launches.size() == 1 ? host.launches.begin() : std::ranges::find_if(host.launches, is_its);
  if (origin != host.launches.end() && users_frame(origin->stack) != nullptr)
    finding.launched = place_in(origin->stack);
}

}  // namespace warpdog
