// One process of a job: it merges what its sources show, has that diagnosed and decided on, and carries it out.
#pragma once

#include <list>

#include "daemon/watch/attachment.hpp"
#include "daemon/watch/case_book.hpp"

namespace warpdog {

class WatchedProcess {
 public:
  WatchedProcess(Peer peer, const Policy& policy) : peer_(std::move(peer)), policy_(policy) {}
  WatchedProcess(const WatchedProcess&) = delete;
  WatchedProcess& operator=(const WatchedProcess&) = delete;

  [[nodiscard]] const Peer& peer() const { return peer_; }
  [[nodiscard]] const std::filesystem::path& directory() const { return directory_; }
  [[nodiscard]] const std::list<Attachment>& attachments() const { return attachments_; }
  // The result lives until it has been detached.
  Attachment& attach(std::unique_ptr<EvidenceSource> source, Connection connection);
  void detach(Attachment& attachment);

  // `elapsed` is the real time since the last poll. It does nothing from a report until `act`.
  void poll(Duration elapsed, bool job_is_stopped);
  std::optional<Report> take_report() { return std::exchange(report_, std::nullopt); }
  // Does what its report says, once that has been published.
  void act();
  [[nodiscard]] bool is_held() const { return is_held_; }
  // Treats its kernels as overdue, whatever the policy.
  void time_out_now();
  // Asks for the samples that leave the process running. `insists` is as in EvidenceSource.
  void start_inspection(bool insists);
  [[nodiscard]] bool is_sampling() const;
  void request_stacks();
  [[nodiscard]] bool is_reading_stacks() const;
  void follow_policy();
  // All that can be said of it now, whatever the policy.
  [[nodiscard]] Report inspection();

  // What would be told if it were killed now.
  [[nodiscard]] Report suspicion() const;
  bool take_change_of_suspicion() { return std::exchange(has_new_suspicion_, false); }
  // The kernels that were warned of, and have since moved or ended.
  std::vector<std::string> take_resumed() { return std::exchange(resumed_, {}); }
  // Nothing once it has let go of all its files.
  [[nodiscard]] std::optional<Status> status() const;
  // What it is doing, or was doing as it let go.
  [[nodiscard]] Peer describe() const;
  [[nodiscard]] std::optional<Duration> since_leaving() const;
  // Whether a launcher or NCCL has made it one of several.
  [[nodiscard]] bool is_a_rank() const { return !peer_.rank.empty() || !describe().doing.memberships.empty(); }
  [[nodiscard]] std::string ras_address() const;
  // Whether this holds for any of its sources that is still there.
  [[nodiscard]] bool any_source(bool (EvidenceSource::*holds)() const) const;
  [[nodiscard]] bool has_dumps_armed() const;
  // Whether its end, or a stall that it is left in, has been told.
  [[nodiscard]] bool has_stalled() const { return has_stalled_; }

 private:
  // An assessment, with the attachment that each of its views is from.
  struct Case : Assessment {
    std::vector<Attachment*> origins;

    [[nodiscard]] Attachment& origin_of(const Decision& decision) const {
      return *origins[diagnosis.graph.view_indices[diagnosis.findings[decision.finding].launch]];
    }
  };

  // While a sample is being taken for news that is to be told with it.
  struct Sampling {
    Attachment* sampler;
    std::optional<Report> fallback;  // if the sample ends the process: what to tell should it show nothing
  };

  void advance(const std::set<const Attachment*>& with_news);
  [[nodiscard]] Case assess(const Policy& policy);
  [[nodiscard]] Case assess() { return assess(policy_on_request_ ? *policy_on_request_ : policy_); }
  [[nodiscard]] std::vector<Decision> news_in(const Case& found) const;
  void consider(const std::set<const Attachment*>& with_news);
  bool has_settled(const Case& found, const std::vector<Decision>& news, const std::set<const Attachment*>& with_news);
  bool request_sample(const Case& found, const std::vector<Decision>& news);
  void conclude_sampling();
  void tell(const Case& found, std::vector<Decision> news, Attachment* ended_by = nullptr);
  void plan_recovery(const Case& found, const std::vector<Decision>& news, const Report& report);
  void hand_over(Report report, Action action);
  void review(const Case& found);
  void set_suspicion(Report report);
  void take_leave(Attachment& attachment);

  Peer peer_;
  const Policy& policy_;
  std::optional<Policy> policy_on_request_;
  std::list<Attachment> attachments_;
  std::filesystem::path directory_;
  Duration unpolled_{};
  Peer last_seen_ = peer_;
  bool has_known_the_host_ = false;
  std::chrono::steady_clock::time_point left_at_;

  CaseBook book_;
  std::optional<Sampling> sampling_;
  std::optional<Report> report_;
  bool is_held_ = false;
  std::set<Attachment*> to_abort_;
  std::map<Attachment*, std::pair<std::set<Index>, std::string>> to_cancel_;  // watches, and the reason

  Report suspicion_;
  Index announced_ms_ = 0;
  bool has_new_suspicion_ = false;
  std::vector<std::string> resumed_;
  bool has_stalled_ = false, has_had_errors_ = false, is_left_stalled_ = false;
};

}  // namespace warpdog
