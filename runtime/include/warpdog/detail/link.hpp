// Sends the descriptor of a board or log to a watchdog over its Unix socket, and reconnects if the watchdog restarts.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cstdio>

#include <warpdog/detail/board_file.hpp>
#include <warpdog/layout/access.hpp>
#include <warpdog/layout/protocol.hpp>

namespace warpdog::detail {

// A message with room for one descriptor, for sendmsg or recvmsg.
template <class Body>
struct socket_message {
  socket_message() {
    header.msg_iov = &data;
    header.msg_iovlen = 1;
    header.msg_control = control;
    header.msg_controllen = sizeof control;
  }
  // A negative `file` is none.
  socket_message(const Body& contents, int file) : socket_message() {
    body = contents;
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    rights->cmsg_len = sizeof control;
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), &file, sizeof file);
    if (file < 0) header.msg_controllen = 0;
  }
  socket_message(const socket_message&) = delete;
  socket_message& operator=(const socket_message&) = delete;

  [[nodiscard]] bool send_to(int socket) const { return sendmsg(socket, &header, MSG_NOSIGNAL) == sizeof body; }

  // Once, after recvmsg. Empty if none has come.
  descriptor take_file() {
    int file = -1;
    if (const cmsghdr* rights = CMSG_FIRSTHDR(&header); rights != nullptr && rights->cmsg_type == SCM_RIGHTS)
      std::memcpy(&file, CMSG_DATA(rights), sizeof file);
    return descriptor(file);
  }

  Body body{};
  iovec data{&body, sizeof body};
  alignas(cmsghdr) char control[CMSG_LEN(sizeof(int))] = {};
  msghdr header{};
};

// The process at the other end of a socket, unless it is another user's. It is 0 outside our PID namespace.
inline std::optional<pid_t> trusted_peer(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.uid != geteuid()) return std::nullopt;
  return peer.pid;
}

// A non-blocking connection, or an empty descriptor if no watchdog of this user listens there.
inline descriptor connect_to(const std::string& socket_name) {
  const std::string path = layout::socket_path(socket_name);
  sockaddr_un address{AF_UNIX, {}};
  if (path.empty() || path.size() >= sizeof address.sun_path) return descriptor();
  path.copy(address.sun_path, path.size());
  descriptor connection(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const auto length = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size());
  if (connect(connection.get(), reinterpret_cast<const sockaddr*>(&address), length) != 0) return descriptor();
  return trusted_peer(connection.get()) ? std::move(connection) : descriptor();
}

inline descriptor hand_over(int file, const std::string& socket_name, layout::hello hello = {}) {
  descriptor connection = connect_to(socket_name);
  const bool is_sent = connection && socket_message(hello, file).send_to(connection.get());
  return is_sent ? std::move(connection) : descriptor();
}

// A connection that is retried with a growing pause, so that it finds a watchdog that starts late or restarts.
class watchdog_link {
 public:
  watchdog_link(int file, layout::word magic) : file_(file), hello_{magic} {
    if (const char* job = std::getenv(layout::job_variable)) layout::write_text(hello_.job, job);
    for (const char* variable : {"SLURM_PROCID", "PMI_RANK", "OMPI_COMM_WORLD_RANK", "RANK"})
      if (const char* rank = std::getenv(variable)) layout::write_text(hello_.rank, rank);
    keep();
  }

  // Call it now and then. It prints what the watchdog has sent, and returns whether there is one.
  bool keep() {
    const auto now = std::chrono::steady_clock::now();
    if (connection_) {
      char text[1024];
      const ssize_t size = recv(connection_.get(), text, sizeof text, 0);
      if (size > 0) std::fwrite(text, 1, static_cast<std::size_t>(size), stderr);
      if (size == 0 || (size < 0 && errno != EAGAIN)) drop();
    } else if (now >= tried_ + pause_) {
      pause_ = now - tried_ > 2 * longest_pause ? shortest_pause : std::min(2 * pause_, longest_pause);
      tried_ = now;
      connection_ = hand_over(file_, socket_, hello_);
    }
    return static_cast<bool>(connection_);
  }

  void drop() { connection_ = descriptor(); }
  // The socket, for poll(); negative if there is no watchdog.
  [[nodiscard]] int fd() const { return connection_.get(); }

 private:
  static constexpr std::chrono::milliseconds shortest_pause{50}, longest_pause{1000};

  int file_;
  layout::hello hello_;
  std::string socket_ = layout::chosen_socket();
  descriptor connection_;
  std::chrono::steady_clock::time_point tried_;
  std::chrono::milliseconds pause_ = shortest_pause;
};

}  // namespace warpdog::detail
