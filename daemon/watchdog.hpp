// Takes boards and logs over a Unix socket and polls them. It makes no CUDA call.
#pragma once

#include <utility>  // Boost 1.74's Asio uses std::exchange without it
// clang-format off
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/steady_timer.hpp>
// clang-format on
#include <list>

#include "daemon/job.hpp"

namespace warpdog {

// A name for a socket that nobody else has.
std::string private_socket();

class Watchdog {
 public:
  // `socket` is as in WARPDOG_SOCKET.
  Watchdog(boost::asio::io_context& io, const std::string& socket, Policy policy, ReportSink sink);

  // Once the job has ended: takes in what is still on its way, and lets go of all. Call it outside `io`'s handlers.
  layout::executor::totals finish();

 private:
  using Local = boost::asio::local::stream_protocol;
  using Clock = std::chrono::steady_clock;

  struct Connection {
    explicit Connection(Local::socket accepted) : socket(std::move(accepted)) {}
    Local::socket socket;
    std::optional<Job::Handle> member;  // after its hello
  };
  using Handle = std::list<Connection>::iterator;

  void accept();
  void await_message(Handle connection);
  bool admit(Connection& connection);
  void poll();

  boost::asio::io_context& io_;
  Job job_;
  Local::acceptor acceptor_;
  boost::asio::steady_timer timer_, accept_timer_;
  std::list<Connection> connections_;
  Clock::time_point polled_ = Clock::now(), saw_waiters_;
  bool is_finished_ = false;
};

}  // namespace warpdog
