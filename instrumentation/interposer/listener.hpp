// A socket at which a thread of the interposer waits for warpdog.
#pragma once

#include <sys/random.h>

#include "instrumentation/sampler/handshake.hpp"

namespace warpdog::interposer {

class Listener {
 public:
  explicit Listener(const std::string& purpose) {
    std::uint32_t unique = 0;
    std::ignore = getrandom(&unique, sizeof unique, GRND_NONBLOCK);
    // Watchdogs are found by names with a hyphen there.
    name_ = "@warpdog." + purpose + "." + std::to_string(getpid()) + "." + std::to_string(unique);
    socket_ = sampler::bound_socket(name_);
    if (listen(socket_.get(), 8) != 0) name_.clear();
  }

  // Empty if it does not listen.
  [[nodiscard]] const std::string& name() const { return name_; }

  // An empty descriptor if nobody of this user has come in time, and nothing if the program has closed the socket.
  [[nodiscard]] std::optional<detail::descriptor> accept(int patience_ms) const {
    pollfd event{socket_.get(), POLLIN, 0};
    if (poll(&event, 1, patience_ms) != 1) return detail::descriptor();
    detail::descriptor peer(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!peer && (errno == EBADF || errno == ENOTSOCK || errno == EINVAL)) return std::nullopt;
    if (!peer) usleep(100'000);
    return detail::trusted_peer(peer.get()) ? std::move(peer) : detail::descriptor();
  }

 private:
  std::string name_;
  detail::descriptor socket_;
};

}  // namespace warpdog::interposer
