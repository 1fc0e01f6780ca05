#include "daemon/report/evidence_directory.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <set>

#include "daemon/report/job_verdict.hpp"
#include "daemon/report/json.hpp"
#include "daemon/report/wording/phrases.hpp"
#include "instrumentation/system/files.hpp"

namespace warpdog {
namespace {

namespace fs = std::filesystem;

struct NodeFile {
  fs::path path;
  Report report;
  Ranges ranks;  // that it has watched itself
  std::set<std::string> communicators;
  bool is_of_the_job = false;
};

// "a, b, c and 7 more"
std::string first_few(const std::vector<std::string>& names) {
  constexpr std::ptrdiff_t most = 3;
  const std::ptrdiff_t shown = std::min(std::ssize(names), most), rest = std::ssize(names) - shown;
  return fmt::format("{}{}", fmt::join(names.begin(), names.begin() + shown, ", "),
                     rest == 0 ? "" : fmt::format(" and {} more", rest));
}

class Merger {
 public:
  explicit Merger(const fs::path& directory) {
    std::vector<std::pair<fs::file_time_type, fs::path>> paths;
    std::error_code gone;
    for (const fs::path& path : entries_of(directory))
      if (path.filename() != request_file && !fs::exists(answered_in(path), gone))
        paths.emplace_back(fs::last_write_time(path, gone), path);
    std::ranges::sort(paths, std::greater());
    for (const auto& [time, path] : paths) read(path);
    if (files_.empty())
      throw std::runtime_error(fmt::format("{} is a directory with no evidence from `warpdog run --evidence-dir`{}{}",
                                           directory.string(), skipped_.empty() ? "" : "; ",
                                           fmt::join(notes_on_skipped(), "; ")));
    skip_earlier_runs();
  }

  Report merge() {
    find_the_job();
    Ranges watched, silent_ranks;
    std::vector<std::string> silent;
    for (NodeFile& file : files_) {
      if (!file.is_of_the_job || boost::icl::intersects(watched, file.ranks)) {
        skipped_[of_another_run].push_back(file.path.filename());
        continue;
      }
      watched += file.ranks;
      if (file.path.extension() != watching_extension) {
        add(std::move(file.report));
      } else {
        silent.push_back(file.path.stem());
        silent_ranks += file.ranks;
      }
    }
    // What NCCL has told of another node's rank gives way to that node's own evidence.
    Ranges known = watched - silent_ranks;
    for (Peer& peer : told_of_) {
      const Index rank = rank_of(peer).value_or(0);
      if (contains(known, rank)) continue;
      known += rank;
      all_.processes.push_back(std::move(peer));
    }
    judge_job(all_);
    limit_findings(all_);
    if (!silent.empty())
      all_.notes.push_back(fmt::format("no evidence has come from {}{}", first_few(silent),
                                       silent_ranks.empty() ? "" : ", with " + indices_text("rank", silent_ranks)));
    if (const Ranges absent = span(0, size_of_the_job_) - watched; !absent.empty())
      all_.notes.push_back(fmt::format("no node has watched {}", indices_text("rank", absent)));
    std::ranges::copy(notes_on_skipped(), std::back_inserter(all_.notes));
    return std::move(all_);
  }

 private:
  // Empty for any other file than one that says that a node is there.
  static fs::path answered_in(fs::path path) {
    return path.extension() == watching_extension ? path.replace_extension(evidence_extension) : fs::path();
  }

  [[nodiscard]] std::vector<std::string> notes_on_skipped() const {
    std::vector<std::string> notes;
    for (const auto& [why, names] : skipped_)
      notes.push_back(fmt::format("skipped, since {}: {}", why, first_few(names)));
    return notes;
  }

  // Nodes that had ended before another started.
  void skip_earlier_runs() {
    std::string last_start;
    for (const NodeFile& file : files_)
      last_start = std::max(last_start, std::min(file.report.created, time_of_change(file.path)));
    std::erase_if(files_, [&](const NodeFile& file) {
      std::error_code gone;
      if (time_of_change(file.path) >= last_start ||
          fs::exists(fs::path(file.path).replace_extension(watching_extension), gone))
        return false;
      skipped_[of_another_run].push_back(file.path.filename());
      return true;
    });
  }

  void read(const fs::path& path) {
    const auto skip = [&](const char* why) { skipped_[why].push_back(path.filename()); };
    std::error_code gone;
    if (path.filename().string().starts_with(aside_prefix)) return skip("it is half written");
    if ((path.extension() != evidence_extension && path.extension() != watching_extension) ||
        !fs::is_regular_file(path, gone))
      return skip("it is no node's evidence");
    if (access(path.c_str(), R_OK) != 0) return skip("it may not be read");
    NodeFile file{path};
    try {
      file.report = from_json(read_text_file(path));
    } catch (const std::runtime_error&) {
      return skip("it is half written, or no report");
    }
    if (file.report.node.empty()) return skip("it is no node's evidence");
    for (const Peer& peer : file.report.processes) {
      if (const std::optional<Index> rank = rank_of(peer); rank && !peer.is_told_of) file.ranks += *rank;
      for (const Membership& membership : peer.doing.memberships) file.communicators.insert(membership.communicator);
    }
    files_.push_back(std::move(file));
  }

  // The newest file's, and all that communicators connect with it. One that names none is taken on trust.
  void find_the_job() {
    std::map<std::string, std::vector<NodeFile*>> users;
    std::vector<NodeFile*> reached;
    for (NodeFile& file : files_) {
      for (const std::string& communicator : file.communicators) users[communicator].push_back(&file);
      if (reached.empty() && !file.communicators.empty()) reached.push_back(&file);
      file.is_of_the_job = file.communicators.empty();
    }
    while (!reached.empty()) {
      NodeFile& file = *reached.back();
      reached.pop_back();
      if (std::exchange(file.is_of_the_job, true)) continue;
      for (const std::string& communicator : file.communicators)
        std::ranges::copy(std::exchange(users[communicator], {}), std::back_inserter(reached));
    }
  }

  void add(Report node) {
    for (Peer& peer : node.processes) {
      for (const Membership& membership : peer.doing.memberships)
        size_of_the_job_ = std::max(size_of_the_job_, membership.size);
      if (!peer.is_told_of) peer.node = node.node;
      (peer.is_told_of ? told_of_ : all_.processes).push_back(std::move(peer));
    }
    for (ReportedFinding& finding : node.findings) all_.findings.emplace_back(std::move(finding)).node = node.node;
    for (std::string& note : node.notes)
      if (notes_.size() < most_notes && notes_.insert(note).second) all_.notes.push_back(std::move(note));
    for (Excerpt& excerpt : node.excerpts)
      if (excerpts_.insert(excerpt.first).second) all_.excerpts.push_back(std::move(excerpt));
    all_.source.merge(node.source);
    all_.created = std::max(all_.created, node.created);
    if (all_.device.empty()) all_.device = node.device;
    if (!all_.ran_on) all_.ran_on = node.ran_on;
  }

  static constexpr std::size_t most_notes = 4;
  static constexpr const char* of_another_run = "it is of another run";

  std::vector<NodeFile> files_;                              // the newest first
  std::map<std::string, std::vector<std::string>> skipped_;  // by the reason
  Report all_;
  std::vector<Peer> told_of_;
  std::set<std::string> notes_;
  std::set<Site> excerpts_;
  Index size_of_the_job_ = 0;
};

}  // namespace

std::string time_of_change(const fs::path& file) {
  struct stat status {};
  stat(file.c_str(), &status);
  return fmt::format("{:%FT%TZ}", fmt::gmtime(status.st_mtime));
}

Report merge_evidence(const fs::path& directory) { return Merger(directory).merge(); }

}  // namespace warpdog
