// This watchdog as one of the nodes of a job, which share a directory.
#pragma once

#include "daemon/report/evidence_directory.hpp"

namespace warpdog {

class SharedNode {
 public:
  // Throws std::runtime_error if the directory cannot be made or written.
  explicit SharedNode(const std::filesystem::path& directory);
  SharedNode(const SharedNode&) = delete;
  SharedNode& operator=(const SharedNode&) = delete;
  ~SharedNode();

  // So that a merge can say which ranks are missing, should this node leave nothing else.
  void announce(std::vector<Peer> processes);

  // True once for each time that another node has asked for evidence.
  bool is_asked(Duration elapsed);
  // Unless one has just done so.
  void ask();
  // Evidence on which a process was ended is not replaced, until another process is announced.
  void leave_evidence(Report report);
  // Whether what has last been left tells of a stall, and the end of the job would only spoil it.
  [[nodiscard]] bool has_fresh_evidence() const;
  void forget_request() { requested_at_.reset(); }

  // Whether all that still run have left evidence since the last request, as of the last `is_asked`.
  [[nodiscard]] bool have_all_answered() const { return have_all_answered_; }
  // Nothing if there is no other node, or there are too many for each to read all.
  [[nodiscard]] std::optional<Report> verdict() const;

  [[nodiscard]] const std::string& name() const { return name_; }

 private:
  [[nodiscard]] std::filesystem::path file(std::string_view extension) const;
  [[nodiscard]] std::string read_request() const;
  [[nodiscard]] bool are_all_files_fresh() const;
  void write(const std::filesystem::path& path, const std::string& text);

  std::filesystem::path directory_;
  std::string name_, started_, request_, final_evidence_;
  Duration since_look_{};
  std::optional<std::chrono::steady_clock::time_point> requested_at_;
  bool have_all_answered_ = true, has_answered_ = false, has_failed_ = false;
};

}  // namespace warpdog
