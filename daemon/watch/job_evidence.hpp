// What a report says of the whole job: every process, on this node and the others, and the verdict on its ranks.
#pragma once

#include "daemon/watch/node.hpp"
#include "daemon/watch/survey.hpp"

namespace warpdog {

class JobEvidence {
 public:
  // `node` is null unless there are other nodes.
  JobEvidence(Processes& processes, const Policy& policy, SharedNode* node)
      : processes_(processes), policy_(policy), node_(node) {}

  void note_new_process();

  // Call it with each poll. It begins to gather if that is wanted here or by another node, and returns true from when
  // it has all until `let_go`. `pending` has the findings that are about to be told.
  bool gather(Duration elapsed, bool is_wanted, const Report& pending);
  [[nodiscard]] bool is_gathering() const { return is_asked_ || survey_; }
  void let_go() { gathered_.reset(); }

  // With what has been gathered, or else with what is known now.
  void complete(Report& report);
  void complete_at_once(Report& report);

  // The stall that other nodes have been told of has passed.
  void note_resumption();
  // The job is being ended from outside.
  void note_interruption(bool has_time_to_gather);
  // Where the hosts were then, if no kernel was running. It has a note, or nothing at all.
  [[nodiscard]] Report idle_hosts() const;
  // The job has ended.
  void leave_the_last();

 private:
  using Clock = std::chrono::steady_clock;

  struct Gathered {
    Report job;    // its processes, and notes
    Report looks;  // findings that nobody has decided to tell
    Duration waited_for_nodes{};
  };

  [[nodiscard]] std::optional<Duration> since_interruption() const;
  [[nodiscard]] Report processes_now(const Report& findings);
  [[nodiscard]] Report looks();
  void leave_for_other_nodes(Report findings, const Gathered& gathered);

  Processes& processes_;
  const Policy& policy_;
  SharedNode* node_;
  bool is_asked_ = false;
  std::optional<Survey> survey_;
  std::optional<Gathered> gathered_;
  std::optional<Clock::time_point> interrupted_at_;
  Report at_interruption_;
};

// If no process of the report runs a kernel, a note says to look at the host.
void note_idleness(Report& report);

}  // namespace warpdog
