#include "daemon/report/json.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "daemon/report/names.hpp"

namespace warpdog {
namespace {

using Json = nlohmann::ordered_json;

// Pure ASCII, so that it is safe on a terminal too.
std::string ascii_text(const Json& json) { return json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n"; }

template <class Table, class Enum>
std::string_view name_or_empty(const Table& table, std::optional<Enum> value) {
  return value ? name_in(table, *value) : "";
}

constexpr std::array awaited_numbers = {
    std::pair("seen", &ReportedAwaited::seen), std::pair("wanted", &ReportedAwaited::wanted),
    std::pair("barrier", &ReportedAwaited::barrier), std::pair("phase", &ReportedAwaited::phase),
    std::pair("mask", &ReportedAwaited::mask)};

class Writer {
 public:
  const Report& report;

  [[nodiscard]] Json write() const {
    return {{"format", report_format},
            {"id", report.id},
            {"created", report.created},
            {"ran_on", name_or_empty(platform_names, report.ran_on)},
            {"device", report.device},
            {"findings", list(report.findings)},
            {"notes", report.notes},
            {"needs", report.needs},
            {"replay", report.replay},
            {"fingerprint", fingerprint(report.findings)},
            {"processes", list(report.processes)},
            {"excerpts", list(report.excerpts)}};
  }

 private:
  template <class T>
  [[nodiscard]] Json list(const std::vector<T>& items) const {
    Json json = Json::array();
    for (const T& item : items) json.push_back(write(item));
    return json;
  }

  static Json write(const Ranges& indices) {
    Json json = Json::array();
    for (const Interval& range : indices) json.push_back(Json::array({range.lower(), range.upper() - 1}));
    return json;
  }

  static Json write(Extent extent) { return {extent.x, extent.y, extent.z}; }

  static Json write(const Group& group) {
    Json json = {{"blocks", write(group.blocks)}};
    if (group.grid != Extent{}) json["grid"] = write(group.grid);
    if (!group.threads.empty()) json["threads"] = write(group.threads);
    if (!group.kernel.empty()) json["kernel"] = group.kernel;
    if (group.logical) json["logical"] = true;
    return json;
  }

  [[nodiscard]] Json write(const Site& site) const {
    Json json = {{"file", site.file}, {"line", site.line}};
    if (report.source.contains(site)) json["source"] = report.source.at(site);
    return json;
  }

  [[nodiscard]] Json write(const Waiting& waiting) const {
    Json json = write(waiting.who);
    json.update({{"warps", write(waiting.warps)},
                 {"at", waiting.at},
                 {"site", write(waiting.site)},
                 {"awaits", list(waiting.awaits)}});
    if (waiting.helper != Site{}) json["helper"] = write(waiting.helper);
    if (!waiting.shares.empty()) json["shares"] = list(waiting.shares);
    return json;
  }

  static Json write(const Share& share) { return {{"blocks", write(share.blocks)}, {"warps", write(share.warps)}}; }

  static Json write(const Peer& peer) {
    return {{"process", peer.process},
            {"name", peer.name},
            {"rank", peer.rank},
            {"state", peer.state},
            {"differs", peer.differs}};
  }

  static Json write(const Excerpt& excerpt) {
    return {{"file", excerpt.first.file}, {"line", excerpt.first.line}, {"lines", excerpt.lines}};
  }

  static Json write_with_warps(const Group& group) {
    Json json = write(group);
    if (!group.threads.empty()) json["warps"] = write(warps_of(group.threads));
    return json;
  }

  [[nodiscard]] Json write(const ReportedSignal& signal) const {
    Json json = write_with_warps(signal.who);
    json.update({{"site", write(signal.site)}, {"ends", write(signal.ends)}});
    return json;
  }

  static Json write(const ReportedAwaited& awaited) {
    Json json = Json::object();
    if (!awaited.name.empty()) json["name"] = awaited.name;
    if (awaited.memory) json["memory"] = name_in(memory_names, *awaited.memory);
    for (const auto& [key, field] : awaited_numbers)
      if (const std::optional<Index> number = awaited.*field) json[key] = *number;
    return json;
  }

  static Json write(const Suspect& suspect) {
    Json json = write_with_warps(suspect.who);
    json["state"] = name_in(block_state_names, suspect.state);
    return json;
  }

  [[nodiscard]] Json write(const Event& event) const { return {{"text", event.text}, {"site", write(event.site)}}; }

  [[nodiscard]] Json write(const ReportedFinding& finding) const {
    Json json = {{"kind", name_of(finding.kind)},
                 {"certainty", name_of(finding.certainty)},
                 {"severity", name_of(finding.severity)},
                 {"kernel", finding.kernel.empty() ? unknown_kernel : finding.kernel},
                 {"grid", write(finding.grid)},
                 {"block", write(finding.block)},
                 {"summary", finding.summary},
                 {"basis", finding.basis},
                 {"advice", finding.advice},
                 {"site", write(finding.site)},
                 {"stack", list(finding.stack)},
                 {"waiters", list(finding.waiters)},
                 {"culprits", list(finding.culprits)},
                 {"candidates", list(finding.candidates)},
                 {"chain", list(finding.chain)},
                 {"history", list(finding.history)},
                 {"running", write(finding.running)},
                 {"exited", write(finding.exited)},
                 {"not_started", write(finding.not_started)},
                 {"fingerprint", fingerprint(finding)},
                 {"evidence", name_or_empty(evidence_names, finding.evidence)},
                 {"process", finding.process},
                 {"action", name_or_empty(action_names, finding.action)},
                 {"diagnosed_ms", finding.diagnosed_ms}};
    if (finding.awaited != ReportedAwaited{}) json["awaited"] = write(finding.awaited);
    if (!finding.signals.empty()) json["signals"] = list(finding.signals);
    if (finding.round) json["round"] = *finding.round;
    if (!finding.would_end.empty()) json["would_end"] = finding.would_end;
    if (finding.has_resumed) json["resumed"] = true;
    return json;
  }
};

// A value, and the path to it for error messages.
class Node {
 public:
  Node(const Json& json, std::string path) : json_(json), path_(std::move(path)) {}

  void require(bool holds, std::string_view wanted) const {
    if (!holds) throw std::runtime_error(fmt::format("{} must be {}", path_.empty() ? "it" : path_, wanted));
  }

  [[nodiscard]] bool has(const char* key) const { return json_.contains(key) && !json_[key].is_null(); }

  Node operator[](const char* key) const {
    require(json_.is_object(), "an object");
    const std::string path = path_.empty() ? key : fmt::format("{}.{}", path_, key);
    if (!has(key)) throw std::runtime_error(path + " is missing");
    return {json_[key], path};
  }

  [[nodiscard]] std::vector<Node> items() const {
    require(json_.is_array(), "a list");
    std::vector<Node> nodes;
    for (const Json& item : json_) nodes.emplace_back(item, fmt::format("{}[{}]", path_, nodes.size()));
    return nodes;
  }

  [[nodiscard]] std::string text() const {
    require(json_.is_string(), "a string");
    return json_;
  }

  [[nodiscard]] Index number(Index most = std::numeric_limits<Index>::max()) const {
    require(json_.is_number_unsigned() && json_ <= most, fmt::format("a whole number from 0 to {}", most));
    return json_;
  }

  [[nodiscard]] bool flag() const {
    require(json_.is_boolean(), "true or false");
    return json_;
  }

  template <class Enum, std::size_t Size>
  [[nodiscard]] Enum choice(const std::array<Named<Enum>, Size>& table) const {
    const auto value = value_in(table, text());
    require(value.has_value(), fmt::format("one of {}", fmt::join(names_in(table), ", ")));
    return value.value_or(table.front().value);
  }

  // Nothing if the field is missing or empty.
  template <class Enum, std::size_t Size>
  [[nodiscard]] std::optional<Enum> choice_at(const char* key, const std::array<Named<Enum>, Size>& table) const {
    return has(key) && !(*this)[key].text().empty() ? std::optional((*this)[key].choice(table)) : std::nullopt;
  }

 private:
  const Json& json_;
  std::string path_;
};

class Reader {
 public:
  Report read(const Node& root) {
    if (const Index format = root["format"].number(); format != report_format)
      throw std::runtime_error(
          fmt::format("it has format {}, and this warpdog reads format {}", format, report_format));
    optional(root, "id", report_.id);
    optional(root, "created", report_.created);
    report_.ran_on = root.choice_at("ran_on", platform_names);
    optional(root, "device", report_.device);
    optional(root, "notes", report_.notes);
    optional(root, "needs", report_.needs);
    optional(root, "replay", report_.replay);
    optional(root, "processes", report_.processes);
    optional(root, "excerpts", report_.excerpts);
    read(root["findings"], report_.findings);
    return report_;
  }

 private:
  template <class T>
  void optional(const Node& parent, const char* key, T& into) {
    if (parent.has(key)) read(parent[key], into);
  }

  template <class T>
  void read(const Node& node, std::vector<T>& items) {
    for (const Node& item : node.items()) read(item, items.emplace_back());
  }

  static void read(const Node& node, std::string& text) { text = node.text(); }
  static void read(const Node& node, Index& number) { number = node.number(); }
  static void read(const Node& node, int& number) { number = static_cast<int>(node.number(index_limit - 1)); }
  static void read(const Node& node, bool& flag) { flag = node.flag(); }

  static void read(const Node& node, Ranges& indices) {
    for (const Node& range : node.items()) {
      const std::vector<Node> ends = range.items();
      range.require(ends.size() == 2 && ends[0].number() <= ends[1].number(index_limit), "[first, last]");
      indices += Interval(ends[0].number(), ends[1].number() + 1);
    }
  }

  static void read(const Node& node, Extent& extent) {
    const std::vector<Node> sides = node.items();
    node.require(sides.size() == 3, "[x, y, z]");
    extent = {sides[0].number(), sides[1].number(), sides[2].number()};
  }

  void read(const Node& node, Site& site) {
    site = {node["file"].text(), node["line"].number()};
    if (node.has("source")) report_.source[site] = node["source"].text();
  }

  void read(const Node& node, Group& group) {
    read(node["blocks"], group.blocks);
    optional(node, "grid", group.grid);
    optional(node, "threads", group.threads);
    optional(node, "kernel", group.kernel);
    optional(node, "logical", group.logical);
  }

  void read(const Node& node, Waiting& waiting) {
    read(node, waiting.who);
    optional(node, "warps", waiting.warps);
    optional(node, "at", waiting.at);
    optional(node, "site", waiting.site);
    optional(node, "shares", waiting.shares);
    optional(node, "awaits", waiting.awaits);
    optional(node, "helper", waiting.helper);
  }

  void read(const Node& node, ReportedSignal& signal) {
    read(node, signal.who);
    read(node["site"], signal.site);
    optional(node, "ends", signal.ends);
  }

  void read(const Node& node, ReportedAwaited& awaited) {
    optional(node, "name", awaited.name);
    awaited.memory = node.choice_at("memory", memory_names);
    for (const auto& [key, field] : awaited_numbers)
      if (node.has(key)) awaited.*field = node[key].number();
  }

  static void read(const Node& node, Share& share) {
    read(node["blocks"], share.blocks);
    read(node["warps"], share.warps);
  }

  void read(const Node& node, Peer& peer) {
    read(node["process"], peer.process);
    optional(node, "name", peer.name);
    optional(node, "rank", peer.rank);
    optional(node, "state", peer.state);
    optional(node, "differs", peer.differs);
  }

  void read(const Node& node, Excerpt& excerpt) {
    read(node, excerpt.first);
    read(node["lines"], excerpt.lines);
  }

  void read(const Node& node, Suspect& suspect) {
    read(node, suspect.who);
    suspect.state = node.choice_at("state", block_state_names).value_or(BlockState::unknown);
  }

  void read(const Node& node, Event& event) {
    event.text = node["text"].text();
    optional(node, "site", event.site);
  }

  void read(const Node& node, ReportedFinding& finding) {
    finding.kind = node["kind"].choice(kind_names);
    finding.certainty = node["certainty"].choice(certainty_names);
    finding.severity = node.choice_at("severity", severity_names).value_or(Severity::error);
    if (const std::string kernel = node["kernel"].text(); kernel != unknown_kernel) finding.kernel = kernel;
    finding.summary = node["summary"].text();
    finding.basis = node["basis"].text();
    finding.advice = node["advice"].text();
    read(node["site"], finding.site);
    read(node["waiters"], finding.waiters);
    read(node["culprits"], finding.culprits);
    optional(node, "candidates", finding.candidates);
    optional(node, "awaited", finding.awaited);
    optional(node, "signals", finding.signals);
    optional(node, "grid", finding.grid);
    optional(node, "block", finding.block);
    optional(node, "stack", finding.stack);
    optional(node, "chain", finding.chain);
    optional(node, "history", finding.history);
    finding.evidence = node.choice_at("evidence", evidence_names);
    finding.action = node.choice_at("action", action_names);
    optional(node, "would_end", finding.would_end);
    optional(node, "resumed", finding.has_resumed);
    optional(node, "diagnosed_ms", finding.diagnosed_ms);
    optional(node, "process", finding.process);
    optional(node, "running", finding.running);
    optional(node, "exited", finding.exited);
    optional(node, "not_started", finding.not_started);
    if (node.has("round")) finding.round = node["round"].number();
  }

  Report report_;
};

Json parse(std::string_view text) {
  try {
    return Json::parse(text, [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
      if (depth > deepest_nesting) throw std::runtime_error(fmt::format("it nests more than {} deep", deepest_nesting));
      return true;
    });
  } catch (const Json::parse_error& failure) {
    throw std::runtime_error(failure.byte > text.size() ? "its JSON ends too soon"
                                                        : fmt::format("it is not valid JSON at byte {}", failure.byte));
  } catch (const Json::out_of_range&) {
    throw std::runtime_error("it holds a number that is too large");
  }
}

}  // namespace

std::string to_json(const Report& report) { return ascii_text(Writer{report}.write()); }

Report from_json(std::string_view text) { return Reader().read({parse(text), ""}); }

std::string tidy_json(std::string_view text) { return ascii_text(parse(text)); }

}  // namespace warpdog
