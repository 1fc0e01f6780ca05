#include "daemon/watchdog.hpp"

#include <spdlog/spdlog.h>

namespace warpdog {
namespace {

using namespace std::chrono_literals;
using boost::system::error_code;

constexpr auto busy_interval = 1ms, idle_interval = 5ms, job_interval = 10ms;

// The magic number of a hello, and the file that comes with it. No file if the other side has closed.
std::pair<layout::word, detail::descriptor> receive_hello(int socket) {
  detail::hello_message message;
  const ssize_t size = recvmsg(socket, &message.header, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
  if (size <= 0) return {0, detail::descriptor()};
  int fd = -1;
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&message.header); rights != nullptr && rights->cmsg_type == SCM_RIGHTS)
    std::memcpy(&fd, CMSG_DATA(rights), sizeof fd);
  detail::descriptor board(fd);
  if (size != sizeof message.body ||
      (message.body.magic != layout::board_magic && message.body.magic != launches::log_magic) || !board)
    throw std::runtime_error("it has sent no board");
  if (message.body.version != layout::protocol_version)
    throw std::runtime_error(
        fmt::format("it speaks protocol {}, and this warpdog {}", message.body.version, layout::protocol_version));
  return {message.body.magic, std::move(board)};
}

}  // namespace

Watchdog::Watchdog(boost::asio::io_context& io, const std::string& socket, Policy policy, ReportSink sink)
    : policy_(std::move(policy)),
      sink_(std::move(sink)),
      acceptor_(io, Local::endpoint(layout::socket_path(socket))),
      timer_(io),
      accept_timer_(io) {
  // If the programs inherited it, they would take a watchdog that has died for one that lives.
  fcntl(acceptor_.native_handle(), F_SETFD, FD_CLOEXEC);
  accept();
  poll();
}

void Watchdog::accept() {
  acceptor_.async_accept([this](error_code failure, Local::socket socket) {
    if (failure == boost::asio::error::operation_aborted) return;
    if (!failure) {
      await_message(connections_.emplace(connections_.end(), std::move(socket)));
      return accept();
    }
    spdlog::warn("cannot take another board: {}", failure.message());
    accept_timer_.expires_after(1s);
    accept_timer_.async_wait([this](error_code cancelled) {
      if (!cancelled) accept();
    });
  });
}

// After the hello, the next thing to read is the end.
void Watchdog::await_message(Handle connection) {
  connection->socket.async_wait(Local::socket::wait_read, [this, connection](error_code failure) {
    if (failure == boost::asio::error::operation_aborted) return;
    if (!failure && !connection->client && !connection->launches && admit(*connection))
      return await_message(connection);
    if (connection->launches) connection->launches->finish();
    connections_.erase(connection);
  });
}

bool Watchdog::admit(Connection& connection) {
  const auto process = detail::trusted_peer(connection.socket.native_handle());
  if (!process) {
    spdlog::warn("a process of another user is not watched");
    return false;
  }
  try {
    auto [magic, file] = receive_hello(connection.socket.native_handle());
    if (magic == layout::board_magic)
      connection.client.emplace(std::move(file), *process, policy_, sink_, [this, id = *process](Report& report) {
        return std::ranges::any_of(connections_, [&](Connection& other) {
          return other.launches && other.launches->process().id() == id && other.launches->end_with_dump(report);
        });
      });
    else if (magic == launches::log_magic)
      connection.launches.emplace(std::move(file), *process, policy_, sink_);
  } catch (const std::runtime_error& failure) {
    spdlog::warn("process {} is not watched: {}", *process, failure.what());
  }
  return connection.client || connection.launches;
}

void Watchdog::finish() {
  for (Connection& connection : connections_)
    if (connection.launches) connection.launches->finish();
}

void Watchdog::poll() {
  const Clock::time_point now = Clock::now();
  for (Connection& connection : connections_)
    if (connection.client && connection.client->inquiry().has_waiters()) saw_waiters_ = now;
  const bool has_launches = std::ranges::any_of(
      connections_, [](const Connection& each) { return each.launches && each.launches->has_launches(); });
  if ((saw_waiters_ == now || has_launches) && now - looked_at_job_ >= job_interval) {
    looked_at_job_ = now;
    look_at_job();
  }
  const Duration elapsed = now - std::exchange(polled_, now);
  for (Connection& connection : connections_) {
    if (connection.client) connection.client->poll(elapsed, job_is_stopped_);
    if (connection.launches) connection.launches->poll(elapsed);
  }

  timer_.expires_after(now - saw_waiters_ < 100ms ? busy_interval : idle_interval);
  timer_.async_wait([this](error_code cancelled) {
    if (!cancelled) poll();
  });
}

void Watchdog::look_at_job() {
  std::set<pid_t> progressed;
  job_is_stopped_ = false;
  for (Connection& connection : connections_) {
    if (!connection.client) continue;
    if (connection.client->inquiry().take_progress()) progressed.insert(connection.client->process().id());
    job_is_stopped_ |= connection.client->process().is_stopped();
  }
  for (Connection& connection : connections_) {
    if (connection.client && !progressed.empty()) connection.client->inquiry().note_job_progress();
    if (connection.launches && progressed.contains(connection.launches->process().id()))
      connection.launches->note_progress();
  }
}

}  // namespace warpdog
