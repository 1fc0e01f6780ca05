#include "tools/formats/text.hpp"

#include <fmt/color.h>
#include <fmt/format.h>
#include <unistd.h>

#include <boost/algorithm/string/replace.hpp>
#include <set>
#include <sstream>

#include "daemon/report/job_verdict.hpp"
#include "daemon/report/wording/hosts.hpp"
#include "instrumentation/system/environment.hpp"

namespace warpdog {
namespace {

using fmt::format;

constexpr std::size_t margin = 12, width = 100, most_rows = 4;

const char* action_text(Action action) {
  switch (action) {
    case Action::aborted: return "context aborted";
    case Action::killed: return "process ended";
    case Action::recovered: return "waits cancelled";
    case Action::interrupted: return "ended from outside";
    case Action::none: break;
  }
  return "left running";
}

std::string waiting_text(const Waiting& waiting, const ReportedFinding& finding) {
  const std::size_t warps = warps_in(finding.block);
  const bool some_warps = !waiting.warps.empty() && waiting.who.kernel.empty() && count(waiting.warps) != warps;
  return (some_warps ? indices_text("warp", waiting.warps) + " of " : "") + group_text(waiting.who) +
         (waiting.at.empty() ? "" : " at " + waiting.at);
}

class Page {
 public:
  Page(const Report& report, Colour colour) : report_(report), colour_(colour) {}

  std::string print_body(const ReportedFinding& finding) {
    body(finding);
    return text_;
  }

  std::string print() {
    // A stall that several processes share is told once.
    std::map<std::string, ProcessId> first_process;
    const bool is_a_verdict = !report_.findings.empty() && is_of_ranks(report_.findings.front().kind);
    for (const ReportedFinding& finding : report_.findings) {
      const bool is_first = first_process.empty();
      if (first_process.try_emplace(fingerprint(finding), finding.process_id()).first->second != finding.process_id())
        continue;
      // Beneath a verdict on ranks, the first cause is told whole, and the others have their rows there.
      if (is_a_verdict && first_process.size() > 2 && finding.is_warning()) continue;
      line("warpdog: " + headline(finding),
           fmt::emphasis::bold | fg(finding.is_warning() ? fmt::terminal_color::yellow : fmt::terminal_color::red));
      line("");
      if (report_.processes.size() > 1 && !is_of_ranks(finding.kind)) row("in", peers_with(finding));
      if (is_first && !is_a_verdict) processes();
      body(finding);
      line("");
    }
    if (report_.findings.empty()) processes();
    for (const std::string& note : report_.notes) row("note", note);
    rows("needs", report_.needs, report_.needs.size(),
         [&](std::string_view label, const std::string& need) { row(label, need); });
    if (!report_.replay.empty()) line(format("  {:<{}}{}", "replay", margin - 2, report_.replay));
    if (!report_.notes.empty() || !report_.replay.empty()) line("");
    if (report_.findings.empty())
      line(is_plain_failure(report_) ? "warpdog: it fails under this schedule, with no hang in a kernel"
           : report_.notes.empty()   ? "warpdog: no findings"
                                     : "warpdog: no hang was diagnosed");
    else if (const std::string last = closing_line(); !last.empty())
      line(last);
    return text_;
  }

 private:
  void line(std::string_view raw, fmt::text_style style = {}, std::size_t styled = std::string::npos) {
    std::string text = printable(raw);
    // GitHub's runner takes these for commands.
    if (const std::size_t start = text.find_first_not_of(' ');
        start != std::string::npos && text.compare(start, 2, "::") == 0)
      text.replace(start, 1, "\\x3a");
    boost::replace_all(text, "##[", "##\\x5b");
    if (colour_ == Colour::on)
      text = format(style, "{}", text.substr(0, styled)) + text.substr(std::min(styled, text.size()));
    text_ += text + "\n";
  }

  static std::string peers_text(const std::vector<const Peer*>& peers) {
    if (peers.size() == 1) return peer_text(*peers.front());
    Ranges ranks;
    for (const Peer* peer : peers)
      if (const std::optional<Index> rank = rank_of(*peer)) ranks += *rank;
    if (count(ranks) == peers.size()) return indices_text("rank", ranks);
    std::vector<int> ids;
    for (std::size_t i = 0; i < std::min(peers.size(), 2 * most_rows); ++i) ids.push_back(peers[i]->process);
    return format("processes {}{}", fmt::join(ids, ", "),
                  ids.size() < peers.size() ? format(" and {} more", peers.size() - ids.size()) : "");
  }

  [[nodiscard]] std::string peers_with(const ReportedFinding& finding) const {
    std::set<ProcessId> ids;
    for (const ReportedFinding& other : report_.findings)
      if (other.kind == finding.kind && other.site == finding.site && other.kernel == finding.kernel)
        ids.insert(other.process_id());
    std::vector<const Peer*> peers;
    for (const Peer& peer : report_.processes)
      if (ids.contains(peer.id())) peers.push_back(&peer);
    return peers_text(peers);
  }

  void processes() {
    if (report_.processes.size() < (report_.findings.empty() ? 1 : 2)) return;
    std::map<std::pair<std::string, Site>, std::vector<const Peer*>> by_state;
    for (const Peer& peer : report_.processes) {
      const std::vector<Event> lines = report_.findings.empty() ? host_lines(peer.host) : std::vector<Event>();
      by_state[{peer.state, lines.empty() ? Site{} : lines.front().site}].push_back(&peer);
    }
    if (by_state.size() == 1 && !report_.findings.empty()) return;
    std::vector<std::vector<const Peer*>> groups;
    groups.reserve(by_state.size());
    for (auto& [state, peers] : by_state) groups.push_back(std::move(peers));
    std::ranges::stable_sort(groups, {}, [](const auto& peers) { return peers.size(); });
    rows("job", groups, most_rows, [&](std::string_view label, const std::vector<const Peer*>& peers) {
      const Peer& first = *peers.front();
      row(report_.findings.empty() ? "job" : label, format("{}: {}", peers_text(peers), first.state));
      if (report_.findings.empty()) host(first.host.test, host_lines(first.host));
    });
  }

  void host(const std::string& test, const std::vector<Event>& lines) {
    // A test's id is not wrapped, so that it can be copied.
    if (!test.empty()) line(format("  {:<{}}{}", "test", margin - 2, test), fmt::emphasis::bold, margin - 1);
    rows("host", lines, most_rows, [&](std::string_view label, const Event& event) { place(label, event); });
  }

  void place(std::string_view label, const Event& event) {
    row(label, event.text);
    quote(event.site);
  }

  void ranks(const ReportedFinding& finding) {
    for (const bool waits : {false, true}) {
      std::vector<RankGroup> groups = finding.ranks;
      std::erase_if(groups, [&](const RankGroup& group) { return (group.role == RankGroup::Role::waiting) != waits; });
      const char* first_label = waits                                                           ? "waiting"
                                : !groups.empty() && groups[0].role == RankGroup::Role::culprit ? "cause"
                                                                                                : "suspects";
      rows(first_label, groups, most_rows - 1, [&](std::string_view label, const RankGroup& group) {
        place(label, {format("{} {} {}", indices_text("rank", group.ranks), count(group.ranks) == 1 ? "is" : "are",
                             group.text),
                      group.site});
      });
    }
  }

  void row(std::string_view label, const std::string& text) {
    std::string current = format("  {:<{}}", label, margin - 3);
    std::istringstream words(printable(text));
    for (std::string word; words >> word; current += " " + word)
      if (current.size() >= margin && current.size() + word.size() >= width)
        line(std::exchange(current, std::string(margin - 1, ' ')), fmt::emphasis::bold, margin - 1);
    line(current, fmt::emphasis::bold, margin - 1);
  }

  void quote(const Site& site) {
    const auto source = report_.source.find(site);
    if (site != Site{})
      line(std::string(margin, ' ') + site_text(site) + (source != report_.source.end() ? "   " + source->second : ""),
           fg(fmt::terminal_color::cyan));
  }

  template <class Item, class Print>
  void rows(std::string_view label, const std::vector<Item>& items, std::size_t most, Print print_one) {
    for (std::size_t i = 0; i < std::min(items.size(), most); ++i) print_one(i == 0 ? label : "", items[i]);
    if (items.size() > most) row("", format("and {} more, in the JSON report", items.size() - most));
  }

  // Those that would end the wait at this line, unless they have been told.
  void signals(const ReportedFinding& finding, const Site& wait, std::set<Site>& told) {
    std::vector<ReportedSignal> its = finding.signals;
    std::erase_if(its, [&](const ReportedSignal& signal) { return signal.ends != wait; });
    if (its.empty() || !told.insert(wait).second) return;
    const ReportedSignal* last = nullptr;
    rows("due from", its, most_rows, [&](std::string_view label, const ReportedSignal& signal) {
      if (last == nullptr || last->who != signal.who)
        row(label, signal.who.blocks.empty() ? "a launch of this kernel that is not running" : group_text(signal.who));
      quote(signal.site);
      last = &signal;
    });
  }

  void body(const ReportedFinding& finding) {
    ranks(finding);
    const bool diverged = finding.kind == Kind::divergent_barrier && !finding.chain.empty();
    // The signals tell a cycle's story better.
    const std::vector<Event> chain =
        finding.kind == Kind::cycle && !finding.signals.empty() ? std::vector<Event>() : finding.chain;
    rows(diverged                           ? "split"
         : finding.kind == Kind::lock_order ? "order"
                                            : "cycle",
         chain, 2 * most_rows, [&](std::string_view label, const Event& link) { place(label, link); });
    const auto is_in_chain = [&](const Site& site) { return std::ranges::count(chain, site, &Event::site) != 0; };
    std::vector<Waiting> waiters = finding.waiters;
    if (diverged)
      std::erase_if(waiters, [&](const Waiting& waiting) {
        return waiting.at == finding.waiters.front().at ||
               (is_in_chain(waiting.site) && finding.evidence != Evidence::board);
      });
    std::set<Site> told;
    rows("waiting", waiters, most_rows, [&](std::string_view label, const Waiting& waiting) {
      row(told.empty() ? label : "waiting", waiting_text(waiting, finding));
      const Site& site = waiting.site != Site{} ? waiting.site : finding.site;
      if (!is_in_chain(site)) quote(site);
      quote(waiting.helper);
      signals(finding, site, told);
    });
    if (finding.waiters.empty() && finding.chain.empty() && finding.ranks.empty())
      quote(finding.site);
    else if ((finding.kind == Kind::runaway || finding.kind == Kind::miscounted) && !finding.waiters.empty() &&
             std::ranges::count(finding.waiters, finding.site, &Waiting::site) == 0 &&
             finding.waiters.front().site != Site{}) {
      row(finding.kind == Kind::runaway ? "running" : "parted", "here");
      quote(finding.site);
    }
    const auto print_suspect = [&](std::string_view label, const Suspect& suspect) {
      row(label,
          format("{}: {}", group_text(suspect.who),
                 suspect.state == BlockState::not_started ? "not started" : name_in(block_state_names, suspect.state)));
    };
    if (finding.chain.empty())
      rows(finding.kind == Kind::miscounted ? "odd" : "missing", finding.culprits, most_rows, print_suspect);
    if (finding.chain.empty()) rows("suspects", finding.candidates, most_rows, print_suspect);
    const std::vector<Event> recent(
        finding.history.end() - static_cast<std::ptrdiff_t>(std::min(finding.history.size(), most_rows)),
        finding.history.end());
    rows("history", recent, most_rows, [&](std::string_view label, const Event& event) {
      row(label, event.text + (event.site.line != 0 ? ", at " + site_text(event.site) : ""));
    });
    row("why", finding.basis);
    if (!finding.advice.empty()) row("fix", finding.advice);
    if (finding.launched) place("launched", *finding.launched);
    host(finding.test, finding.host);
    row("finding", format("{}, {}", name_of(finding.kind), name_of(finding.certainty)));
    if (!finding.would_end.empty() && finding.action == Action::none)
      row("note", format("it may only be slow, so it is left running; {} would end it", finding.would_end));
    if (finding.action == Action::interrupted)
      row("note", format("it was ended from outside after at least {}, before warpdog acted{}",
                         duration_text(std::chrono::milliseconds(finding.diagnosed_ms)),
                         finding.is_proven() ? "" : ", so it may only have been slow"));
  }

  [[nodiscard]] std::string closing_line() const {
    const ReportedFinding& first = report_.findings.front();
    std::vector<std::string> parts;
    if (first.evidence == Evidence::dump)
      parts.push_back("diagnosed from a dump of the " + report_.device);
    else if (!report_.device.empty() && (first.evidence == Evidence::executor ||
                                         first.evidence == Evidence::live_sample || first.diagnosed_ms == 0))
      parts.push_back("diagnosed on the " + report_.device);
    else if (!report_.device.empty())
      parts.push_back(format("diagnosed in {} on the {}", duration_text(std::chrono::milliseconds(first.diagnosed_ms)),
                             report_.device));
    if (first.action) parts.emplace_back(action_text(*first.action));
    if (!report_.id.empty()) parts.push_back(format("report saved (warpdog report {})", report_.id));
    return format("{}", fmt::join(parts, "; "));
  }

  const Report& report_;
  Colour colour_;
  std::string text_;
};

}  // namespace

Colour colour_for(int descriptor) {
  return isatty(descriptor) != 0 && environment("NO_COLOR").empty() && environment("TERM") != "dumb" ? Colour::on
                                                                                                     : Colour::off;
}

std::string headline(const ReportedFinding& finding) {
  if (is_of_ranks(finding.kind))
    return (finding.action == Action::interrupted ? "interrupted: "
            : finding.is_warning()                ? "warning: "
                                                  : "") +
           finding.summary;
  const char* what = finding.action == Action::interrupted     ? "interrupted stall"
                     : finding.is_warning()                    ? "warning"
                     : finding.kind == Kind::divergent_barrier ? "divergent barrier"
                     : finding.is_proven()                     ? "deadlock"
                                                               : "stall";
  return format("{} in {}: {}", what, launch_text(finding), finding.summary);
}

std::string body_text(const Report& report, const ReportedFinding& finding) {
  return Page(report, Colour::off).print_body(finding);
}

std::string to_text(const Report& report, Colour colour) { return Page(report, colour).print(); }

}  // namespace warpdog
