#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "tools/formats/formats.hpp"
#include "tools/formats/text.hpp"

namespace warpdog {
namespace {

using Sarif = nlohmann::ordered_json;

const char* meaning_of(Kind kind) {
  switch (kind) {
    case Kind::never_scheduled: return "Those awaited cannot start, because waiters or another kernel hold the room.";
    case Kind::exited_early: return "The one awaited returned without arriving, passing the turn or releasing.";
    case Kind::cycle: return "Each waits for the next.";
    case Kind::divergent_barrier: return "Threads of one block or warp are at different barriers.";
    case Kind::miscounted: return "The count awaited can never be reached.";
    case Kind::unsignalled: return "Nothing that still runs is going to send the signal.";
    case Kind::starved: return "Others keep getting the resource, and this waiter never does.";
    case Kind::runaway: return "The one awaited waits for nobody, and does not finish.";
    case Kind::lock_order: return "Locks were taken in both orders.";
    case Kind::missing_rank: return "Ranks wait in a collective that another has not entered.";
    case Kind::collective_mismatch: return "Ranks have called different collectives.";
    case Kind::too_large: break;
  }
  return "A grid barrier would not fit on the smallest GPU.";
}

// In SARIF, square brackets make links and braces make placeholders.
Sarif message(const std::string& raw) {
  std::string text;
  for (const char c : printable(raw)) {
    if (c == '[' || c == ']' || c == '\\') text += '\\';
    text.append(c == '{' || c == '}' ? 2 : 1, c);
  }
  return {{"text", text}};
}

std::string uri_of(const std::filesystem::path& path) {
  std::string uri = path.is_absolute() ? "file://" : "";
  for (const unsigned char c : path.string())
    uri += std::isalnum(c) != 0 || std::string_view("/-._~").find(static_cast<char>(c)) != std::string_view::npos
               ? std::string(1, static_cast<char>(c))
               : fmt::format("%{:02X}", c);
  return uri;
}

bool is_in_a_file(const Site& site) { return site.line != 0 && !site.file.empty(); }

Sarif location_of(const Site& site) {
  return {{"physicalLocation",
           {{"artifactLocation", {{"uri", uri_of(path_in_project(site))}}}, {"region", {{"startLine", site.line}}}}}};
}

Sarif result_of(const Report& report, const ReportedFinding& finding) {
  // GitHub refuses a whole file if one result has no physical location.
  const auto process = std::ranges::find(report.processes, finding.process, &Peer::process);
  const Site program{process != report.processes.end() && !process->name.empty() ? process->name : "unknown", 1};
  Sarif location = location_of(is_in_a_file(finding.site) ? finding.site : program);
  location["logicalLocations"] = {{{"name", printable(subject_text(finding))}, {"kind", "function"}}};
  Sarif related = Sarif::array();
  const auto relate = [&](const Site& site, const std::string& text) {
    if (!is_in_a_file(site)) return;
    const std::size_t id = related.size();
    related.emplace_back(location_of(site)).update({{"id", id}, {"message", message(text)}});
  };
  for (const Event& link : finding.chain) relate(link.site, link.text);
  for (const RankGroup& group : finding.ranks)
    relate(group.site, indices_text("rank", group.ranks) + ": " + group.text);
  for (const Event& line : finding.host) relate(line.site, "the host, " + line.text);
  for (const Waiting& waiting : finding.waiters)
    relate(waiting.site, group_text(waiting.who) + " waiting at " + waiting.at);
  return {{"ruleId", name_of(finding.kind)},
          {"ruleIndex", std::ranges::find(kind_names, finding.kind, &Named<Kind>::value) - kind_names.begin()},
          {"level", name_of(finding.severity)},
          {"message", message(fmt::format("{}. Why: {}. Fix: {}.", headline(finding), finding.basis, finding.advice))},
          {"locations", Sarif::array({location})},
          {"relatedLocations", related},
          {"partialFingerprints", {{"warpdog/v1", fingerprint(finding)}}},
          {"properties", {{"certainty", name_of(finding.certainty)}}}};
}

}  // namespace

std::string to_sarif(const Report& report) {
  Sarif rules = Sarif::array(), results = Sarif::array();
  for (const auto& [kind, name] : kind_names)
    rules.push_back({{"id", name},
                     {"shortDescription", message(std::string(name))},
                     {"fullDescription", message(meaning_of(kind))},
                     {"help", message("Each result says why it is one, and how to fix it.")}});
  for (const ReportedFinding& finding : report.findings) results.push_back(result_of(report, finding));
  const Sarif run = {{"tool", {{"driver", {{"name", "warpdog"}, {"version", WARPDOG_VERSION}, {"rules", rules}}}}},
                     {"results", results}};
  const Sarif log = {
      {"$schema", "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"},
      {"version", "2.1.0"},
      {"runs", Sarif::array({run})}};
  return log.dump(2, ' ', true) + "\n";
}

}  // namespace warpdog
