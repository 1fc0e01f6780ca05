#include "daemon/watch/metrics.hpp"

#include <fmt/core.h>

#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <sstream>

#include <warpdog/detail/parse.hpp>

#include "daemon/report/names.hpp"

namespace warpdog {

namespace http = boost::beast::http;
using boost::asio::ip::tcp;

namespace {

constexpr long most_exchanges = 32;

tcp::acceptor http_acceptor(boost::asio::io_context& io, const std::string& address) {
  const std::size_t colon = address.rfind(':');
  std::string host = colon == std::string::npos ? "127.0.0.1" : address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const auto port = detail::parse_number<std::uint16_t>(address.substr(colon + 1));
  boost::system::error_code unknown;
  const auto ip = boost::asio::ip::make_address(host == "localhost" ? "127.0.0.1" : host, unknown);
  if (!port || unknown)
    throw std::runtime_error(
        fmt::format("\"{}\" is not a port, or an IP address and a port, such as 9464 or 0.0.0.0:9464", address));
  try {
    return {io, {ip, *port}};
  } catch (const boost::system::system_error& failure) {
    throw std::runtime_error(fmt::format("cannot listen at {}: {}", address, failure.code().message()));
  }
}

}  // namespace

// One request, of at most the 8 KiB that Beast allows a header, and its response.
struct Metrics::Exchange {
  Exchange(tcp::socket accepted, std::shared_ptr<int> counter)
      : socket(std::move(accepted)),
        deadline(socket.get_executor(), std::chrono::seconds(2)),
        counted(std::move(counter)) {}

  tcp::socket socket;
  boost::asio::steady_timer deadline;
  std::shared_ptr<int> counted;
  boost::beast::flat_buffer buffer;
  http::request<http::empty_body> request;
  std::string response;
};

Metrics::Metrics(boost::asio::io_context& io, const std::string& address, Source source)
    : acceptor_(http_acceptor(io, address)), pause_(io), source_(std::move(source)) {
  accept();
}

std::string Metrics::url() const { return (std::ostringstream() << "http://" << acceptor_.local_endpoint()).str(); }

void Metrics::count(const Report& report, const Report* before) {
  for (const ReportedFinding& finding : report.findings) ++findings_[{finding.kind, finding.severity}];
  if (before == nullptr)
    ++reports_;
  else
    for (const ReportedFinding& finding : before->findings) --findings_[{finding.kind, finding.severity}];
}

void Metrics::accept() {
  acceptor_.async_accept([this](boost::system::error_code failure, tcp::socket socket) {
    if (failure == boost::asio::error::operation_aborted) return;
    if (!failure && exchanges_.use_count() <= most_exchanges) {
      const auto exchange = std::make_shared<Exchange>(std::move(socket), exchanges_);
      exchange->deadline.async_wait([weak = std::weak_ptr(exchange)](boost::system::error_code ignored) {
        if (const auto late = weak.lock()) late->socket.close(ignored);
      });
      http::async_read(exchange->socket, exchange->buffer, exchange->request,
                       [this, exchange](boost::system::error_code unread, std::size_t /*size*/) {
                         if (!unread) respond(exchange);
                       });
    }
    // Anybody on the machine may ask, so they get at most 100 answers a second.
    pause_.expires_after(std::chrono::milliseconds(10));
    pause_.async_wait([this](boost::system::error_code cancelled) {
      if (!cancelled) accept();
    });
  });
}

void Metrics::respond(const std::shared_ptr<Exchange>& exchange) const {
  const auto path = exchange->request.target().substr(0, exchange->request.target().find('?'));
  http::response<http::string_body> response(http::status::ok, exchange->request.version());
  if (path == "/metrics") {
    response.body() = figures(source_());
  } else if (path == "/health") {
    const auto stalled = std::ranges::count(source_(), State::stalled, &Status::state);
    response.body() = stalled == 0 ? "ok\n" : fmt::format("stalled processes: {}\n", stalled);
    if (stalled != 0) response.result(http::status::service_unavailable);
  } else {
    response.result(http::status::not_found);
    response.body() = "there are /metrics and /health\n";
  }
  response.set(http::field::content_type, "text/plain; version=0.0.4; charset=utf-8");
  response.keep_alive(false);
  response.prepare_payload();
  if (exchange->request.method() == http::verb::head) response.body().clear();
  exchange->response = (std::ostringstream() << response).str();
  boost::asio::async_write(exchange->socket, boost::asio::buffer(exchange->response),
                           [exchange](boost::system::error_code /*failure*/, std::size_t /*size*/) {});
}

// They name no process, kernel or file, since other users can read them.
std::string Metrics::figures(const std::vector<Status>& processes) const {
  std::string text;
  const auto declare = [&](const char* name, const char* type, const char* help) {
    text += fmt::format("# HELP warpdog_{0} {2}\n# TYPE warpdog_{0} {1}\n", name, type, help);
  };
  declare("processes", "gauge", "Processes that are watched.");
  for (const auto& [state, name] : state_names)
    text += fmt::format("warpdog_processes{{state=\"{}\"}} {}\n", name,
                        std::ranges::count(processes, state, &Status::state));
  declare("reports_total", "counter", "Reports since the daemon started.");
  text += fmt::format("warpdog_reports_total {}\n", reports_);
  declare("findings_total", "counter", "Findings since the daemon started.");
  for (const auto& [kind, name] : kind_names)
    for (const Severity severity : {Severity::error, Severity::warning}) {
      const auto found = findings_.find({kind, severity});
      text += fmt::format("warpdog_findings_total{{kind=\"{}\",severity=\"{}\"}} {}\n", name, name_of(severity),
                          found != findings_.end() ? found->second : 0);
    }
  return text;
}

}  // namespace warpdog
