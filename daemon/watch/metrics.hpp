// A daemon's figures for Prometheus at /metrics, and at /health whether anything is stalled.
#pragma once

#include "daemon/watch/asio.hpp"
#include "daemon/watch/status.hpp"

// clang-format off
#include <boost/asio/ip/tcp.hpp>
// clang-format on

namespace warpdog {

class Metrics {
 public:
  using Source = std::function<std::vector<Status>()>;

  // `address` is PORT, for the loopback interface, or HOST:PORT. Throws std::runtime_error if it cannot listen there.
  Metrics(boost::asio::io_context& io, const std::string& address, Source source);

  [[nodiscard]] std::string url() const;
  void count(const Report& report, const Report* before);

 private:
  struct Exchange;

  void accept();
  void respond(const std::shared_ptr<Exchange>& exchange) const;
  [[nodiscard]] std::string figures(const std::vector<Status>& processes) const;

  boost::asio::ip::tcp::acceptor acceptor_;
  boost::asio::steady_timer pause_;
  Source source_;
  std::shared_ptr<int> exchanges_ = std::make_shared<int>();  // each holds it
  std::size_t reports_ = 0;
  std::map<std::pair<Kind, Severity>, std::size_t> findings_;
};

}  // namespace warpdog
