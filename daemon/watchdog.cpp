#include "daemon/watchdog.hpp"

#include <spdlog/spdlog.h>

#include <random>

namespace warpdog {
namespace {

using namespace std::chrono_literals;
using boost::system::error_code;

constexpr auto busy_interval = 1ms, idle_interval = 5ms;

// The magic number of a hello, and the file that comes with it. No file if the other side has closed.
std::pair<layout::word, detail::descriptor> receive_hello(int socket) {
  detail::hello_message message;
  const ssize_t size = recvmsg(socket, &message.header, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
  if (size <= 0) return {0, detail::descriptor()};
  int fd = -1;
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&message.header); rights != nullptr && rights->cmsg_type == SCM_RIGHTS)
    std::memcpy(&fd, CMSG_DATA(rights), sizeof fd);
  detail::descriptor board(fd);
  if (size != sizeof message.body || !board) throw std::runtime_error("it has sent no board");
  if (message.body.version != layout::protocol_version)
    throw std::runtime_error(
        fmt::format("it speaks protocol {}, and this warpdog {}", message.body.version, layout::protocol_version));
  return {message.body.magic, std::move(board)};
}

}  // namespace

std::string private_socket() { return fmt::format("@warpdog-{}-{:08x}", getpid(), std::random_device()()); }

Watchdog::Watchdog(boost::asio::io_context& io, const std::string& socket, Policy policy, ReportSink sink)
    : io_(io),
      job_(std::move(policy), std::move(sink)),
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
    if (!failure && !connection->member && admit(*connection)) return await_message(connection);
    if (connection->member) job_.remove(*connection->member);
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
    if (file) connection.member = job_.add(magic, std::move(file), *process);
  } catch (const std::runtime_error& failure) {
    spdlog::warn("process {} is not watched: {}", *process, failure.what());
  }
  return connection.member.has_value();
}

layout::executor::totals Watchdog::finish() {
  timer_.cancel();
  is_finished_ = true;
  io_.restart();
  while (io_.poll() != 0) continue;
  for (const Connection& connection : connections_)
    if (connection.member) job_.remove(*connection.member);
  connections_.clear();
  return job_.totals();
}

void Watchdog::poll() {
  if (is_finished_) return;
  const Clock::time_point now = Clock::now();
  if (job_.poll(now - std::exchange(polled_, now))) saw_waiters_ = now;
  timer_.expires_after(now - saw_waiters_ < 100ms ? busy_interval : idle_interval);
  timer_.async_wait([this](error_code cancelled) {
    if (!cancelled) poll();
  });
}

}  // namespace warpdog
