#include "instrumentation/sampler/opening.hpp"

#include <sys/syscall.h>

#include <algorithm>
#include <condition_variable>
#include <cstring>
#include <future>
#include <mutex>
#include <utility>

namespace warpdog::sampler {
namespace {

using namespace std::chrono_literals;

// The library's messages are its own affair, so it has had its say when it falls silent. It needs 0.2 ms for that.
constexpr auto first_word = 1000ms, next_word = 5ms;

bool is_abstract_stream(int socket, const sockaddr& address) {
  int type = 0;
  socklen_t size = sizeof type;
  return address.sa_family == AF_UNIX && address.sa_data[0] == '\0' &&
         getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &size) == 0 && type == SOCK_STREAM;
}

class HeldConnection {
 public:
  void expect(const HelperLink& helper) {
    const std::lock_guard lock(mutex_);
    helper_ = &helper;
  }

  // False if that is not the connection to the program.
  bool hold(int socket, const sockaddr& address, socklen_t length) {
    const std::lock_guard lock(mutex_);
    if (helper_ == nullptr || socket_ || length > sizeof(sockaddr_un) || !is_abstract_stream(socket, address))
      return false;
    socket_ = socket;
    opening_ = {.address_size = length};
    std::memcpy(&opening_.address, &address, length);
    // The library may go on to wait for an answer.
    is_made_ = std::async(std::launch::async, &HeldConnection::hand_over, this, helper_);
    return true;
  }

  bool is_held(int socket) {
    const std::lock_guard lock(mutex_);
    return socket == socket_;
  }

  // How many of them there is room for, or nothing if the socket is not held.
  std::optional<std::size_t> keep(int socket, const void* bytes, std::size_t size) {
    const std::lock_guard lock(mutex_);
    if (socket != socket_) return std::nullopt;
    size = std::min(size, opening_.bytes.size() - opening_.size);
    std::memcpy(opening_.bytes.data() + opening_.size, bytes, size);
    opening_.size += size;
    has_grown_.notify_one();
    return size;
  }

  bool await_hand_over() {
    std::unique_lock lock(mutex_);
    helper_ = nullptr;
    lock.unlock();
    return !is_made_.valid() || is_made_.get();
  }

 private:
  bool hand_over(const HelperLink* helper) {
    std::unique_lock lock(mutex_);
    for (std::size_t heard = 0;
         has_grown_.wait_for(lock, heard == 0 ? first_word : next_word, [&] { return opening_.size != heard; });)
      heard = opening_.size;
    const int socket = std::exchange(socket_, std::nullopt).value_or(-1);
    // The lock holds the library's calls back until there is a connection, and its later bytes behind these.
    return helper->ask({.step = Handshake::Step::connect, .opening = opening_}, -1, socket) == 0U;
  }

  std::mutex mutex_;
  std::condition_variable has_grown_;
  const HelperLink* helper_ = nullptr;
  std::optional<int> socket_;
  Opening opening_;
  std::future<bool> is_made_;
};

HeldConnection held;

ssize_t try_again() { return errno = EAGAIN, -1; }

}  // namespace

bool connect_through(const HelperLink& helper, const std::function<void()>& start) {
  held.expect(helper);
  start();
  return held.await_hand_over();
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the library's names are reserved
extern "C" {

int connect(int socket, const sockaddr* address, socklen_t length) {
  return held.hold(socket, *address, length) ? 0 : static_cast<int>(syscall(SYS_connect, socket, address, length));
}

ssize_t send(int socket, const void* bytes, std::size_t size, int flags) {
  if (const auto kept = held.keep(socket, bytes, size)) return *kept != 0 ? static_cast<ssize_t>(*kept) : try_again();
  return sendto(socket, bytes, size, flags, nullptr, 0);
}

ssize_t recv(int socket, void* into, std::size_t size, int flags) {
  return held.is_held(socket) ? try_again() : recvfrom(socket, into, size, flags, nullptr, nullptr);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace warpdog::sampler
