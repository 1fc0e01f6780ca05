#include "daemon/report/json.hpp"

#include <fmt/format.h>

#include "daemon/report/json_node.hpp"
#include "daemon/report/names.hpp"

namespace warpdog {
namespace {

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
    Json json = {{"format", report_format},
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
    if (!report.node.empty()) json["node"] = report.node;
    return json;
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

  [[nodiscard]] Json write(const RankGroup& group) const {
    return {{"ranks", write(group.ranks)},
            {"role", name_in(role_names, group.role)},
            {"text", group.text},
            {"site", write(group.site)}};
  }

  [[nodiscard]] Json write(const Frame& frame) const {
    Json json = {{"function", frame.function}};
    if (frame.site != Site{}) json["site"] = write(frame.site);
    if (!frame.library.empty()) json["library"] = frame.library;
    return json;
  }

  [[nodiscard]] Json write(const ThreadStack& thread) const {
    return {{"id", thread.id},
            {"name", thread.name},
            {"running", thread.is_running},
            {"call", thread.call},
            {"alike", thread.alike},
            {"python", list(thread.stack.python)},
            {"native", list(thread.stack.native)}};
  }

  [[nodiscard]] Json write(const LaunchOrigin& origin) const {
    return {{"kernel", origin.kernel}, {"python", list(origin.stack.python)}, {"native", list(origin.stack.native)}};
  }

  static Json write(const Collective& wait) {
    return {{"operation", wait.operation},       {"form", name_in(form_names, wait.form)},
            {"communicator", wait.communicator}, {"number", wait.number},
            {"position", wait.position},         {"size", wait.size},
            {"peers", write(wait.peers)},        {"waited_ms", wait.waited_ms}};
  }

  static Json write(const Membership& membership) {
    return {{"hash", membership.communicator},
            {"rank", membership.rank},
            {"size", membership.size},
            {"counts", membership.counts}};
  }

  [[nodiscard]] Json write(const Peer& peer) const {
    Json json = {{"process", peer.process},
                 {"name", peer.name},
                 {"rank", peer.rank},
                 {"state", peer.state},
                 {"differs", peer.differs}};
    if (!peer.node.empty()) json["node"] = peer.node;
    if (peer.is_told_of) json["told_of"] = true;
    if (peer.doing != RankState{})
      json.update({{"activity", name_in(activity_names, peer.doing.activity)},
                   {"collectives", list(peer.doing.waits)},
                   {"communicators", list(peer.doing.memberships)},
                   {"shares_memory", peer.doing.shares_memory}});
    if (peer.host != HostState{})
      json.update({{"test", peer.host.test},
                   {"threads", list(peer.host.threads)},
                   {"launches", list(peer.host.launches)},
                   {"stacks_age_ms", peer.host.age_ms}});
    return json;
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
    if (!finding.ranks.empty()) json.update({{"collective", finding.collective}, {"ranks", list(finding.ranks)}});
    if (!finding.test.empty()) json["test"] = finding.test;
    if (!finding.host.empty()) json["host"] = list(finding.host);
    if (finding.launched) json["launched"] = write(*finding.launched);
    if (!finding.node.empty()) json["node"] = finding.node;
    if (finding.round) json["round"] = *finding.round;
    if (!finding.would_end.empty()) json["would_end"] = finding.would_end;
    if (finding.has_resumed) json["resumed"] = true;
    return json;
  }
};

using Node = JsonNode;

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
    optional(root, "node", report_.node);
    read(root["findings"], report_.findings);
    return std::move(report_);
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
    optional(node, "node", peer.node);
    optional(node, "told_of", peer.is_told_of);
    peer.doing.activity = node.choice_at("activity", activity_names).value_or(RankState::Activity::unknown);
    optional(node, "collectives", peer.doing.waits);
    optional(node, "communicators", peer.doing.memberships);
    optional(node, "shares_memory", peer.doing.shares_memory);
    optional(node, "test", peer.host.test);
    optional(node, "threads", peer.host.threads);
    optional(node, "launches", peer.host.launches);
    optional(node, "stacks_age_ms", peer.host.age_ms);
  }

  void read(const Node& node, RankGroup& group) {
    read(node["ranks"], group.ranks);
    node.require(!group.ranks.empty(), "of at least one rank");
    group.role = node["role"].choice(role_names);
    read(node["text"], group.text);
    optional(node, "site", group.site);
  }

  void read(const Node& node, Frame& frame) {
    read(node["function"], frame.function);
    optional(node, "site", frame.site);
    optional(node, "library", frame.library);
  }

  void read(const Node& node, CallStack& stack) {
    optional(node, "python", stack.python);
    optional(node, "native", stack.native);
  }

  void read(const Node& node, ThreadStack& thread) {
    read(node["id"], thread.id);
    optional(node, "name", thread.name);
    optional(node, "running", thread.is_running);
    optional(node, "call", thread.call);
    optional(node, "alike", thread.alike);
    read(node, thread.stack);
  }

  void read(const Node& node, LaunchOrigin& origin) {
    read(node["kernel"], origin.kernel);
    read(node, origin.stack);
  }

  void read(const Node& node, Collective& wait) {
    read(node["operation"], wait.operation);
    wait.form = node.choice_at("form", form_names).value_or(Collective::Form::launched);
    optional(node, "communicator", wait.communicator);
    optional(node, "number", wait.number);
    optional(node, "position", wait.position);
    optional(node, "size", wait.size);
    optional(node, "peers", wait.peers);
    optional(node, "waited_ms", wait.waited_ms);
  }

  static void read(const Node& node, Membership& membership) {
    membership = {node["hash"].text(), node["rank"].number(index_limit - 1), node["size"].number(index_limit)};
    if (!node.has("counts")) return;
    const Node counts = node["counts"];
    for (const std::string& operation : counts.keys())
      membership.counts[operation] = counts[operation.c_str()].number();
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
    optional(node, "collective", finding.collective);
    optional(node, "ranks", finding.ranks);
    optional(node, "test", finding.test);
    optional(node, "host", finding.host);
    if (node.has("launched")) read(node["launched"], finding.launched.emplace());
    optional(node, "node", finding.node);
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
