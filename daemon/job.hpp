// The boards and logs of processes that work together. Progress in any of them, or any being stopped, may explain an
// open wait in another, and stalls that come together are told as one.
#pragma once

#include <list>

#include <warpdog/layout/executor_log.hpp>
#include <warpdog/layout/protocol.hpp>

#include "daemon/member.hpp"

namespace warpdog {

class Job;

struct Audience {
  // Gets each report before anything is done to the program, and may give it an id. `before` is the job's last report
  // if this one is that with more in it, and otherwise null.
  std::function<void(Report& report, const Report* before)> publish;
  // Gets what would be published if the job were killed now, whenever that changes.
  std::function<void(const Job& job, Report report)> suspect = [](const Job& /*job*/, const Report& /*report*/) {};
};

// A connection to a program.
struct Line {
  Process process;
  std::function<void(const std::string&)> send;
  // The time that its process may still take from a watchdog that others share. Null if there is no limit.
  std::shared_ptr<Duration> credit;
};

class Job {
  struct Seat {
    std::unique_ptr<Member> member;
    std::function<void(const std::string&)> send;
    std::shared_ptr<Duration> credit;
    Duration unpolled{};
    bool is_held = false;  // until its verdict has been published
    bool has_left = false, has_failed = false;
  };

 public:
  using Handle = std::list<Seat>::iterator;
  using Reply = std::function<void(const Report&)>;

  Job(std::string name, const Policy& policy, const Audience& audience)
      : name_(std::move(name)), policy_(policy), audience_(audience) {}
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job() { audience_.suspect(*this, {}); }

  // Throws std::runtime_error if the file is not what the hello says.
  Handle add(const layout::hello& hello, detail::descriptor file, Line line);
  void remove(Handle seat);

  // `elapsed` is the real time since the last poll. True while anybody waits long, and it should be called often.
  bool poll(Duration elapsed);
  // Publishes what it has been holding back for the other processes.
  void publish();
  [[nodiscard]] bool is_over() const { return seats_.empty() && gathered_.findings.empty(); }

  std::vector<Status> statuses();
  // Whether this is its name, or the id of one of its processes.
  [[nodiscard]] bool answers_to(const std::string& name) const;
  // What can be said now, without a change to the job.
  Report inspect();
  // Dumps, and so ends, the process of this id, or else all that run a kernel. Throws std::runtime_error if it cannot.
  void dump(const std::string& name, Reply reply);

  // Over the CPU executors that have ended.
  [[nodiscard]] const layout::executor::totals& totals() const { return totals_; }

 private:
  struct Record {
    Peer peer;
    std::size_t seats = 0;
    bool has_stalled = false;
  };

  template <class Test>
  [[nodiscard]] bool any_of_process(pid_t process, Test test) const;
  std::unique_ptr<Member> make_member(layout::word magic, detail::descriptor file, Process process);
  void poll(Seat& seat, Duration elapsed) const;
  void share_progress();
  void settle();
  [[nodiscard]] bool is_redundant(const Finding& finding) const;
  [[nodiscard]] bool awaits_others() const;
  [[nodiscard]] Report suspicion() const;
  void name_processes(Report& report);

  std::string name_;
  const Policy& policy_;
  const Audience& audience_;
  std::list<Seat> seats_;
  std::map<pid_t, Record> records_;  // those with a rank outlast their seats
  Duration since_sharing_{};
  bool is_stopped_ = false;

  Report gathered_, last_;
  Duration gathering_{}, since_last_{};
  bool has_new_suspicion_ = false;
  std::vector<Reply> replies_;
  layout::executor::totals totals_{};
};

}  // namespace warpdog
