// Processes that work together. Progress in any of them, or any being stopped, may explain an open wait in another, and
// stalls that come together are told as one.
#pragma once

#include "daemon/watch/job_evidence.hpp"
#include "daemon/watch/report_batch.hpp"

namespace warpdog {

class Job;

struct ReportSink {
  // Gets each report before anything is done to the program, and may give it an id. `before` is the job's last report
  // if this one is that with more in it, and otherwise null.
  std::function<void(Report& report, const Report* before)> publish;
  // Gets what would be published if the job were killed now, whenever that changes.
  std::function<void(const Job& job, Report report)> suspect = [](const Job& /*job*/, const Report& /*report*/) {};
  // Is told when a warning that it has got no longer stands. `last` is the job's last report if that has changed by it.
  std::function<void(const Withdrawal& withdrawal, Report* last)> withdraw = [](const Withdrawal&, Report*) {};
  // Gets all that a `warpdog run` within the job has found, and has told of itself.
  std::function<void(Report report)> adopt = [](const Report& /*report*/) {};
};

class Job {
 public:
  using Reply = std::function<void(const Report&)>;

  // `node` is null unless there are other nodes.
  Job(std::string name, const Policy& policy, const ReportSink& sink, SharedNode* node)
      : name_(std::move(name)), policy_(policy), sink_(sink), evidence_(processes_, policy, node) {}
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job() { sink_.suspect(*this, {}); }

  // The result lives until it has been detached.
  Attachment& attach(Peer peer, std::unique_ptr<EvidenceSource> source, Connection connection);
  void detach(Attachment& attachment);

  // `elapsed` is the real time since the last poll. True while anybody waits long, and it should be called often.
  bool poll(Duration elapsed);
  // Publishes what it has been holding back for the other processes.
  void flush_reports();
  [[nodiscard]] bool is_over() const;
  void follow_policy();
  [[nodiscard]] JobEvidence& evidence() { return evidence_; }

  [[nodiscard]] std::vector<Status> statuses() const;
  // Whether this is its name, or the id of one of its processes.
  [[nodiscard]] bool answers_to(const std::string& name) const;
  // Samples the process of this id, or else all, and replies with what can be said then. The job goes on.
  void inspect(const std::string& name, Reply reply);
  // Dumps, and so ends, the process of this id, or else all that run a kernel. Throws std::runtime_error if it cannot.
  void dump(const std::string& name, Reply reply);

 private:
  void share_progress();
  void collect(Duration elapsed = {});
  void act();
  [[nodiscard]] bool is_explained_already() const;
  bool withdraw_verdict(const WatchedProcess& process);
  void tell_of_resumption(const WatchedProcess& process, const std::string& kernel);
  [[nodiscard]] std::vector<ReportBatch::Prospect> prospects() const;
  [[nodiscard]] Report suspicion();
  [[nodiscard]] Report inspection();

  std::string name_;
  const Policy& policy_;
  const ReportSink& sink_;
  Processes processes_;  // they stay a moment after they have detached, and ranks for good
  JobEvidence evidence_;
  Duration since_sharing_{};
  bool is_stopped_ = false;

  ReportBatch batch_;
  bool has_new_suspicion_ = false;
  std::vector<Reply> replies_;
};

}  // namespace warpdog
