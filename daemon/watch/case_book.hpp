// What has been told about one process, so that nothing is told twice and a warning can be taken back.
#pragma once

#include "daemon/policy/decide.hpp"
#include "daemon/report/report.hpp"

namespace warpdog {

struct Assessment {
  Diagnosis diagnosis;
  std::vector<Decision> decisions;
};

class CaseBook {
 public:
  // The decisions that call for a word or a deed. What lets the job go on is news once for each kind, kernel and line.
  // A warning that was taken back is news again once its stall is clearly longer than the one that has passed.
  [[nodiscard]] std::vector<Decision> news_in(const Assessment& assessment) const;
  void note_told(const Assessment& assessment, const std::vector<Decision>& news);

  // A board may prove a deadlock before the last waiter or culprit has got there. True once a round has found the same
  // as the one before, or the findings have kept changing for long. `time` is the board's.
  bool has_settled(const std::vector<ReportedFinding>& findings, Duration time);

  // Notes which of the warnings that were told still stand.
  void review(const Assessment& assessment);
  // The kernels of those that have not stood for a while now. Each is returned once.
  std::vector<std::string> take_resumed(Duration elapsed);
  void drop_warnings() { warnings_.clear(); }

  // A warning is taken back when it has not stood for this long, since a board can miss its waiters for a round.
  static constexpr Duration resumption_delay = std::chrono::milliseconds(500);

 private:
  using Signature = std::tuple<Kind, Response, std::string, Site>;

  struct Warning {
    std::string kernel;
    std::set<LaunchId> launches;  // as each view that had a part in it knows the kernel
    std::set<Signature> signatures;
    Duration age{};  // of the stall, when it was last seen
    std::optional<Duration> absent_for;
  };

  static std::set<Signature> signatures_of(const Diagnosis& diagnosis, const Decision& decision);

  std::set<Signature> told_;
  std::map<Signature, Duration> outlasted_;  // the age of stalls whose warnings were taken back
  std::vector<Warning> warnings_;
  std::vector<ReportedFinding> unsettled_;
  Duration unsettled_since_{};
};

// What would be told if somebody else ended the process now.
std::vector<Decision> suspicions_in(const Assessment& assessment);

}  // namespace warpdog
