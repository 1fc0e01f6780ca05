#include "daemon/watchdog.hpp"

#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include <random>
#include <thread>

#include <warpdog/detail/link.hpp>

#include "daemon/report/json.hpp"

namespace warpdog {
namespace {

using namespace std::chrono_literals;
using boost::system::error_code;

constexpr std::size_t most_connections = 4096, most_of_a_process = 64, most_in_a_second = 1000;
constexpr auto time_to_speak = 2s, time_to_read = 5s;
// Reading one process may take a quarter of a daemon's time, and this much in one go.
constexpr int shares_of_time = 4;
constexpr Duration most_credit = 250ms;

// The hello, and any file that comes with it. Nothing if the other side has closed.
std::optional<std::pair<layout::hello, detail::descriptor>> receive_hello(int socket) {
  detail::hello_message message;
  const ssize_t size = recvmsg(socket, &message.header, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
  if (size <= 0) return std::nullopt;
  int fd = -1;
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&message.header); rights != nullptr && rights->cmsg_type == SCM_RIGHTS)
    std::memcpy(&fd, CMSG_DATA(rights), sizeof fd);
  detail::descriptor file(fd);
  if (message.body.version != layout::protocol_version)
    throw std::runtime_error(
        fmt::format("it speaks protocol {}, and this warpdog {}", message.body.version, layout::protocol_version));
  if (size != sizeof message.body) throw std::runtime_error("it has sent no board");
  return std::pair(message.body, std::move(file));
}

boost::asio::local::stream_protocol::acceptor listen_at(boost::asio::io_context& io, const std::string& socket) {
  // A watchdog that was killed leaves the file of a socket that is not abstract.
  if (struct stat file{}; lstat(socket.c_str(), &file) == 0 && S_ISSOCK(file.st_mode) && file.st_uid == geteuid() &&
                          !detail::connect_to(socket))
    unlink(socket.c_str());
  try {
    boost::asio::local::stream_protocol::acceptor acceptor(io, {layout::socket_path(socket)});
    // If the programs inherited it, they would take a watchdog that has died for one that lives.
    fcntl(acceptor.native_handle(), F_SETFD, FD_CLOEXEC);
    return acceptor;
  } catch (const boost::system::system_error& failure) {
    throw std::runtime_error(
        fmt::format("cannot listen at {}: {}", socket,
                    detail::connect_to(socket) ? "a watchdog is there already" : failure.code().message()));
  }
}

}  // namespace

std::string private_socket() { return fmt::format("{}{}-{:08x}", socket_prefix, getpid(), std::random_device()()); }

Watchdog::Watchdog(boost::asio::io_context& io, const std::string& socket, Policy policy, Audience audience,
                   Serves serves)
    : io_(io),
      policy_(std::move(policy)),
      audience_(std::move(audience)),
      serves_(serves),
      acceptor_(listen_at(io, socket)),
      timer_(io),
      accept_timer_(io) {
  accept();
}

void Watchdog::accept() {
  acceptor_.async_accept([this](error_code failure, Local::socket socket) {
    if (failure == boost::asio::error::operation_aborted) return;
    if (!failure) {
      admit(std::move(socket));
      return accept();
    }
    spdlog::warn("cannot take another board: {}", failure.message());
    accept_timer_.expires_after(1s);
    accept_timer_.async_wait([this](error_code cancelled) {
      if (!cancelled) accept();
    });
  });
}

void Watchdog::admit(Local::socket socket) {
  fcntl(socket.native_handle(), F_SETFD, FD_CLOEXEC);
  const std::optional<pid_t> peer = detail::trusted_peer(socket.native_handle());
  if (!peer) return spdlog::warn("a process of another user is not watched");
  wake();
  Account& account = accounts_[*peer];
  if (connections_.size() >= most_connections)
    return spdlog::warn("a process is not watched: there are {} connections already", most_connections);
  // The rate comes first, so that a flood repeats one line, which the log folds.
  if (++account.lately > most_in_a_second)
    return spdlog::warn("process {} is refused: it may connect {} times in a second", *peer, most_in_a_second);
  if (account.connections >= most_of_a_process)
    return spdlog::warn("process {} is refused: it may have {} connections", *peer, most_of_a_process);
  ++account.connections;
  if (serves_ == Serves::anybody && !account.credit) account.credit = std::make_shared<Duration>(most_credit);
  const Handle connection = *connections_.insert(std::make_shared<Connection>(std::move(socket), *peer)).first;
  connection->deadline = Clock::now() + time_to_speak;
  await_message(connection);
}

// After the hello, the next thing to read is the end.
void Watchdog::await_message(const Handle& connection) {
  connection->socket.async_wait(Local::socket::wait_read, [this, connection](error_code failure) {
    if (failure == boost::asio::error::operation_aborted || !connection->socket.is_open()) return;
    if (failure || !connection->process) return close(connection);
    try {
      greet(connection);
    } catch (const std::runtime_error& refusal) {
      spdlog::warn("process {} is not watched: {}", connection->id, refusal.what());
      close(connection);
    }
  });
}

void Watchdog::greet(const Handle& connection) {
  auto received = receive_hello(connection->socket.native_handle());
  if (!received) return close(connection);
  auto& [hello, file] = *received;
  Line line{*std::exchange(connection->process, std::nullopt), {}, accounts_.at(connection->id).credit};
  connection->deadline.reset();
  await_message(connection);
  if (!file) return serve(connection, hello);

  std::string name = layout::read_text(hello.job);
  if (serves_ == Serves::one_job) {
    name = std::to_string(getpid());
  } else {
    if (name.empty()) name = fmt::format("{}-{}", line.process.name(), line.process.parent());
    // The program has another stderr than the watchdog.
    line.send = [socket = connection->socket.native_handle()](const std::string& text) {
      send(socket, text.data(), text.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    };
  }
  Job& job = jobs_.try_emplace(name, name, policy_, audience_).first->second;
  connection->seat = job.add(hello, std::move(file), std::move(line));
  connection->job = &job;
}

void Watchdog::serve(const Handle& connection, const layout::hello& request) {
  if (request.magic == layout::status_request) return answer(connection, to_json(statuses()));
  if (request.magic != layout::report_request && request.magic != layout::dump_request)
    throw std::runtime_error("it has sent no board");
  const std::string name = layout::read_text(request.job);
  const auto job = std::ranges::find_if(jobs_, [&](const auto& entry) { return entry.second.answers_to(name); });
  if (job == jobs_.end()) return answer(connection, {not_here});
  if (request.magic == layout::report_request) return answer(connection, to_json(job->second.inspect()));
  try {
    job->second.dump(name, [this, connection](const Report& report) { answer(connection, to_json(report)); });
  } catch (const std::runtime_error& refusal) {
    answer(connection, refused + std::string(refusal.what()));
  }
}

void Watchdog::answer(const Handle& connection, std::string text) {
  if (!connection->socket.is_open()) return;
  connection->answer = std::move(text);
  connection->deadline = Clock::now() + time_to_read;
  boost::asio::async_write(connection->socket, boost::asio::buffer(connection->answer),
                           [this, connection](error_code /*failure*/, std::size_t /*sent*/) {
                             if (connection->socket.is_open()) close(connection);
                           });
}

void Watchdog::close(const Handle& connection) {
  if (connection->job != nullptr) std::exchange(connection->job, nullptr)->remove(connection->seat);
  error_code ignored;
  connection->socket.close(ignored);
  accounts_.at(connection->id).connections -= connections_.erase(connection);
}

std::vector<Status> Watchdog::statuses() {
  std::vector<Status> all;
  for (auto& [name, job] : jobs_) std::ranges::move(job.statuses(), std::back_inserter(all));
  return all;
}

layout::executor::totals Watchdog::finish() {
  is_finished_ = true;
  timer_.cancel();
  io_.restart();
  while (io_.poll() != 0) continue;
  for (const Handle& connection : std::set(connections_))
    if (connection->job != nullptr) close(connection);
  layout::executor::totals totals{};
  for (auto& [name, job] : jobs_) {
    for (job.poll(0s); !job.is_over(); std::this_thread::sleep_for(1ms)) job.poll(1ms);
    totals = job.totals();
  }
  for (const Handle& connection : std::set(connections_)) close(connection);
  return totals;
}

void Watchdog::resign() {
  for (auto& [name, job] : jobs_) job.publish();
}

void Watchdog::wake() {
  if (std::exchange(is_polling_, true)) return;
  polled_ = Clock::now();
  poll();
}

void Watchdog::poll() {
  if (is_finished_) return;
  const Clock::time_point now = Clock::now();
  const Duration elapsed = now - std::exchange(polled_, now);
  for (auto& [id, account] : accounts_)
    if (account.credit) *account.credit = std::min(*account.credit + elapsed / shares_of_time, most_credit);
  for (auto& [name, job] : jobs_)
    if (job.poll(elapsed)) saw_waiters_ = now;
  const Duration quiet = now - saw_waiters_;
  timer_.expires_after(quiet < 2ms ? 200us : quiet < 100ms ? 1ms : serves_ == Serves::one_job ? 3ms : 40ms);
  timer_.async_wait([this](error_code cancelled) {
    if (cancelled) return;
    if (polled_ - tidied_ >= 1s) tidy(polled_);
    is_polling_ = !accounts_.empty() || !jobs_.empty();
    if (is_polling_) poll();
  });
}

void Watchdog::tidy(Clock::time_point now) {
  tidied_ = now;
  for (const Handle& connection : std::set(connections_))
    if (connection->deadline && now > *connection->deadline) close(connection);
  for (auto& [id, account] : accounts_) account.lately = 0;
  std::erase_if(accounts_, [](const auto& entry) { return entry.second.connections == 0; });
  if (serves_ == Serves::anybody) std::erase_if(jobs_, [](const auto& entry) { return entry.second.is_over(); });
}

}  // namespace warpdog
