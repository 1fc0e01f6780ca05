// The boards and logs of processes that work together. Progress in any of them, or any being stopped, may explain an
// open wait in another.
#pragma once

#include <list>
#include <variant>

#include "daemon/client.hpp"
#include "daemon/executor_client.hpp"
#include "daemon/launch_client.hpp"

namespace warpdog {

class Job {
 public:
  using Member = std::variant<Client, LaunchClient, ExecutorClient>;
  using Handle = std::list<Member>::iterator;

  Job(Policy policy, ReportSink sink) : policy_(std::move(policy)), sink_(std::move(sink)) {}

  // `magic` is from the hello. Throws std::runtime_error if the file is not what that says.
  Handle add(layout::word magic, detail::descriptor file, pid_t process);
  void remove(Handle member);

  // `elapsed` is the real time since the last poll. True while anybody waits long, and it should be called often.
  bool poll(Duration elapsed);

  // Over the CPU executors that have ended.
  [[nodiscard]] const layout::executor::totals& totals() const { return totals_; }

 private:
  template <class Kind, class Visit>
  void for_each(Visit visit) {
    for (Member& member : members_)
      if (Kind* each = std::get_if<Kind>(&member)) visit(*each);
  }

  void share_progress();
  bool end_with_lines(pid_t process, Report& report);

  Policy policy_;
  ReportSink sink_;
  std::list<Member> members_;
  Duration since_sharing_{};
  bool is_stopped_ = false;
  layout::executor::totals totals_{};
};

}  // namespace warpdog
