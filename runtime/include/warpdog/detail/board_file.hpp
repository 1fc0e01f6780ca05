// A board's memory, and how it is handed to a watchdog.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <system_error>
#include <utility>

#include <warpdog/layout/protocol.hpp>

namespace warpdog::detail {

class descriptor {
 public:
  explicit descriptor(int fd = -1) : fd_(fd) {}
  descriptor(descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  descriptor& operator=(descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~descriptor() {
    if (fd_ >= 0) close(fd_);
  }

  [[nodiscard]] int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_;
};

class board_file {
 public:
  // A new board, sealed so that no mapping of it can ever fault.
  board_file() : board_file(create()) {
    board_->magic = layout::board_magic;
    board_->version = layout::board_version;
  }

  explicit board_file(descriptor file) : file_(std::move(file)) {
    void* memory = mmap(nullptr, sizeof(layout::board), PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
    if (memory == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "warpdog: cannot map a board");
    board_ = static_cast<layout::board*>(memory);
  }

  board_file(const board_file&) = delete;
  board_file& operator=(const board_file&) = delete;
  ~board_file() { munmap(board_, sizeof(layout::board)); }

  [[nodiscard]] layout::board& board() const { return *board_; }
  [[nodiscard]] int fd() const { return file_.get(); }

 private:
  static descriptor create() {
    descriptor file(memfd_create("warpdog-board", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (!file || ftruncate(file.get(), sizeof(layout::board)) != 0 ||
        fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
      throw std::system_error(errno, std::generic_category(), "warpdog: cannot create a board");
    return file;
  }

  descriptor file_;
  layout::board* board_;
};

// One hello with room for one descriptor, for sendmsg or recvmsg.
struct hello_message {
  hello_message() {
    header.msg_iov = &data;
    header.msg_iovlen = 1;
    header.msg_control = control;
    header.msg_controllen = sizeof control;
  }
  hello_message(const hello_message&) = delete;
  hello_message& operator=(const hello_message&) = delete;

  layout::hello body;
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

// The connection, or none if no watchdog of this user listens there.
inline descriptor hand_over(int board_fd, const std::string& socket_name, layout::hello hello = {}) {
  const std::string path = layout::socket_path(socket_name);
  sockaddr_un address{AF_UNIX, {}};
  if (path.empty() || path.size() >= sizeof address.sun_path) return descriptor();
  path.copy(address.sun_path, path.size());
  descriptor link(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const auto length = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size());
  if (connect(link.get(), reinterpret_cast<const sockaddr*>(&address), length) != 0) return descriptor();
  if (!trusted_peer(link.get())) return descriptor();

  hello_message message;
  message.body = hello;
  cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  rights->cmsg_len = sizeof message.control;
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(rights), &board_fd, sizeof board_fd);
  return sendmsg(link.get(), &message.header, MSG_NOSIGNAL) == sizeof hello ? std::move(link) : descriptor();
}

}  // namespace warpdog::detail
