// Takes boards and launch logs over a Unix socket and polls them. It makes no CUDA call. All its clients count as one
// job: progress in any of them, or any being stopped, may explain an open wait in another.
#pragma once

#include <utility>  // Boost 1.74's Asio uses std::exchange without it
// clang-format off
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/steady_timer.hpp>
// clang-format on
#include <list>

#include "daemon/client.hpp"
#include "daemon/launch_client.hpp"

namespace warpdog {

class Watchdog {
 public:
  // `socket` is as in WARPDOG_SOCKET.
  Watchdog(boost::asio::io_context& io, const std::string& socket, Policy policy, ReportSink sink);

  // Once the job has ended: reads any dump that is waiting.
  void finish();

 private:
  using Local = boost::asio::local::stream_protocol;
  using Clock = std::chrono::steady_clock;

  struct Connection {
    explicit Connection(Local::socket accepted) : socket(std::move(accepted)) {}
    Local::socket socket;
    // After its hello, one of these.
    std::optional<Client> client;
    std::optional<LaunchClient> launches;
  };
  using Handle = std::list<Connection>::iterator;

  void accept();
  void await_message(Handle connection);
  bool admit(Connection& connection);
  void poll();
  void look_at_job();

  Policy policy_;
  ReportSink sink_;
  Local::acceptor acceptor_;
  boost::asio::steady_timer timer_, accept_timer_;
  std::list<Connection> connections_;
  Clock::time_point polled_ = Clock::now(), looked_at_job_, saw_waiters_;
  bool job_is_stopped_ = false;
};

}  // namespace warpdog
