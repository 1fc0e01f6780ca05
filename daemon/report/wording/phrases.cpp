#include "daemon/report/wording/phrases.hpp"

#include <fmt/format.h>

#include <filesystem>

namespace warpdog {
namespace {

std::string coordinates(Index index, Extent shape) {
  if (shape.x == 0 || shape.y == 0 || (shape.y == 1 && shape.z <= 1)) return std::to_string(index);
  if (shape.z <= 1) return fmt::format("({},{})", index % shape.x, index / shape.x);
  return fmt::format("({},{},{})", index % shape.x, index / shape.x % shape.y, index / shape.x / shape.y);
}

std::string extent_text(Extent extent) {
  if (extent.z > 1) return fmt::format("({},{},{})", extent.x, extent.y, extent.z);
  return extent.y > 1 ? fmt::format("({},{})", extent.x, extent.y) : std::to_string(extent.x);
}

std::string without_arguments_below(const std::string& name, int kept) {
  std::string text;
  int depth = 0;
  for (const char letter : name) {
    depth -= static_cast<int>(letter == '>');
    if (depth <= kept) text += letter;
    if (letter == '<' && depth++ == kept) text += "...";
  }
  return text;
}

}  // namespace

std::string indices_text(std::string_view noun, const Ranges& indices, Extent shape) {
  constexpr std::size_t most_ranges = 6;
  std::vector<std::string> parts;
  std::size_t left = count(indices);
  for (const Interval& range : indices) {
    if (parts.size() == most_ranges) break;
    const Index last = range.upper() - 1;
    parts.push_back(coordinates(range.lower(), shape) + (last == range.lower() ? "" : "-" + coordinates(last, shape)));
    left -= range.upper() - range.lower();
  }
  return fmt::format("{}{} {}{}", noun, count(indices) == 1 ? "" : "s", fmt::join(parts, ", "),
                     left == 0 ? "" : fmt::format(" and {} more", left));
}

std::string site_text(const Site& site) {
  if (site.line == 0) return site.file;
  if (site.file.empty()) return fmt::format("line {} of an unknown file", site.line);
  return fmt::format("{}:{}", std::filesystem::path(site.file).filename().string(), site.line);
}

std::string duration_text(Duration time) {
  const double seconds = std::chrono::duration<double>(time).count();
  return seconds < 1 ? fmt::format("{:.0f} ms", seconds * 1000) : fmt::format("{:.1f} s", seconds);
}

std::string group_text(const Group& group) {
  const Ranges warps = warps_of(group.threads);
  const std::string part =
      threads_in(warps) == group.threads ? indices_text("warp", warps) : indices_text("thread", group.threads);
  return (group.threads.empty() ? "" : part + " of ") +
         indices_text(group.logical ? "logical block" : "block", group.blocks, group.grid) +
         (group.kernel.empty() ? "" : " of " + kernel_text(group.kernel));
}

std::string kernel_text(const std::string& name) {
  constexpr std::size_t longest = 60;
  if (name.empty()) return "a kernel";
  std::string text = short_name(name);
  // Template arguments go from the innermost outwards.
  for (int kept = 3; kept >= 0 && text.size() > longest && text.ends_with('>'); --kept)
    text = without_arguments_below(text, kept);
  return text;
}

std::string subject_text(const ReportedFinding& finding) {
  return is_of_ranks(finding.kind) ? finding.collective : kernel_text(finding.kernel);
}

std::string launch_text(const ReportedFinding& finding) {
  const std::string name = kernel_text(finding.kernel);
  return finding.grid.x == 0
             ? name
             : fmt::format("{}<<<{}, {}>>>", name, extent_text(finding.grid), extent_text(finding.block));
}

std::string peer_text(const Peer& peer) {
  const std::string process = fmt::format("process {}{}", peer.process, peer.node.empty() ? "" : " of " + peer.node);
  return peer.rank.empty() ? process : fmt::format("rank {} ({})", peer.rank, process);
}

const char* limit_text(const Occupancy& occupancy) {
  if (!occupancy.limited_by) return "an unknown resource";
  switch (*occupancy.limited_by) {
    case Resource::threads: return "threads";
    case Resource::block_slots: return "block slots";
    case Resource::registers: return "registers";
    case Resource::shared_memory: break;
  }
  return "shared memory";
}

std::string printable(std::string_view text) {
  const std::string quoted = fmt::format("{:?}", text);
  std::string plain;
  // Quotes and backslashes harm no terminal, and source lines are full of them.
  for (std::size_t i = 1; i + 1 < quoted.size(); ++i) {
    if (quoted[i] == '\\' && (quoted[i + 1] == '"' || quoted[i + 1] == '\\')) ++i;
    plain += quoted[i];
  }
  return plain;
}

}  // namespace warpdog
