// Takes boards, logs and requests over a Unix socket, and polls the jobs. It makes no CUDA call.
#pragma once

#include <set>

#include <warpdog/layout/protocol.hpp>

#include "daemon/watch/asio.hpp"
#include "daemon/watch/job.hpp"
#include "daemon/watch/sources/open.hpp"

namespace warpdog {

// What the names of all watchdogs' sockets start with, unless the user has chosen one.
constexpr std::string_view socket_prefix = "@warpdog-";

// In a hello, in place of a board's magic number: the file is the report of a nested `warpdog run`.
constexpr layout::word nested_report_magic = 0x64657473656EULL;  // "nested"

// A name for a socket that nobody else has.
std::string private_socket();

class Watchdog {
 public:
  enum class Serves {
    one_job,
    // Processes are of one job if they have the same WARPDOG_JOB or, with none, the same parent and name.
    anybody,
  };

  // `socket` is as in WARPDOG_SOCKET. Throws std::runtime_error if it is taken.
  Watchdog(boost::asio::io_context& io, const std::string& socket, Policy policy, ReportSink sink,
           Serves serves = Serves::one_job);

  std::vector<Status> statuses();

  // The job is being ended from outside. If its processes have yet to get the signal, this takes their evidence first.
  void interrupt(bool processes_have_it);
  // After `finish`: where the hosts were as the job was interrupted, if no kernel was running.
  [[nodiscard]] Report idle_hosts();

  // Once the job has ended: takes in what is still on its way, and lets go of all. Returns the totals of its CPU
  // executors. Call it outside `io`'s handlers.
  layout::executor::totals finish();
  // Publishes, and acts on, what it has been holding back. Other programs are left to the next watchdog.
  void flush_reports();

 private:
  using Local = boost::asio::local::stream_protocol;
  using Clock = std::chrono::steady_clock;

  // What one process has taken.
  struct Account {
    std::size_t connections = 0, lately = 0;
    std::shared_ptr<Duration> credit;
  };

  struct Client {
    Client(Local::socket accepted, pid_t peer) : socket(std::move(accepted)), process(peer), id(peer) {}
    Local::socket socket;
    std::optional<Process> process;  // taken at once, before its id can come to mean another
    pid_t id;
    std::optional<Clock::time_point> deadline;
    Job* job = nullptr;
    Attachment* attachment = nullptr;
    std::string answer;
  };
  using Handle = std::shared_ptr<Client>;

  void accept();
  void admit(Local::socket socket);
  void await_message(const Handle& client);
  void greet(const Handle& client);
  void serve(const Handle& client, const layout::hello& request);
  void set_timeouts(const std::string& request);
  void answer(const Handle& client, std::string text);
  void close(const Handle& client);
  void wake();
  void poll();
  void tidy(Clock::time_point now);

  boost::asio::io_context& io_;
  const Policy given_policy_;
  Policy policy_ = given_policy_;
  SourceContext sources_{policy_};
  ReportSink sink_;
  Serves serves_;
  std::optional<SharedNode> node_;
  std::map<std::string, Job> jobs_;
  Local::acceptor acceptor_;
  boost::asio::steady_timer timer_, accept_timer_;
  std::set<Handle> clients_;
  std::map<pid_t, Account> accounts_;
  std::set<std::pair<pid_t, std::string>> refusals_;  // that have been logged
  Clock::time_point polled_, saw_waiters_, tidied_;
  bool is_polling_ = false, is_finished_ = false;
};

}  // namespace warpdog
