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

// A value that two processes map.
template <class T>
class shared_file {
 public:
  // All zeros, and sealed so that no mapping of it can ever fault.
  shared_file() : shared_file(create()) {}

  explicit shared_file(descriptor file) : file_(std::move(file)) {
    void* memory = mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
    if (memory == MAP_FAILED)
      throw std::system_error(errno, std::generic_category(), "warpdog: cannot map shared memory");
    value_ = static_cast<T*>(memory);
  }

  shared_file(const shared_file&) = delete;
  shared_file& operator=(const shared_file&) = delete;
  ~shared_file() { munmap(value_, sizeof(T)); }

  [[nodiscard]] T& get() const { return *value_; }
  [[nodiscard]] int fd() const { return file_.get(); }

 private:
  static descriptor create() {
    descriptor file(memfd_create("warpdog", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (!file || ftruncate(file.get(), sizeof(T)) != 0 ||
        fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
      throw std::system_error(errno, std::generic_category(), "warpdog: cannot create shared memory");
    return file;
  }

  descriptor file_;
  T* value_;
};

class board_file : public shared_file<layout::board> {
 public:
  using shared_file::shared_file;

  board_file() {
    board().magic = layout::board_magic;
    board().version = layout::board_version;
  }

  [[nodiscard]] layout::board& board() const { return get(); }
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

inline descriptor find_watchdog(int board_fd, layout::hello hello = {}) {
  const char* socket = std::getenv(layout::socket_variable);
  return socket != nullptr ? hand_over(board_fd, socket, hello) : descriptor();
}

}  // namespace warpdog::detail
