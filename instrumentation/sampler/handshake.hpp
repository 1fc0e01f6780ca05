// What is asked of the interposer's helper, a thread inside the program. It does there what a debugger would do through
// ptrace.
#pragma once

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include <warpdog/detail/link.hpp>

namespace warpdog::sampler {

// Beside the interposer.
constexpr const char* sampler_program = "warpdog-sampler";

enum class MemoryKind : std::uint32_t { other, device, pinned, peer };

// Where the driver's side in the sampler connects to its side in the program, and what it says first.
struct Opening {
  sockaddr_un address{};
  socklen_t address_size = 0;
  std::size_t size = 0;
  std::array<char, 1024> bytes{};
};

struct Handshake {
  enum class Step : std::uint32_t {
    identify,         // answers the process that the sampler is to pass for: itself, or one that the driver awaits
    attach,           // answers the driver's error, or zero
    connect,          // the socket that comes with the request, which is then held; answers zero if the opening is said
    start_events,     // answers whether an event is to say that the attach is complete
    detach,           // answers the driver's flag for requestCleanupOnDetach
    finish,           // without this, the helper takes the sampler to have died with the device stopped
    end_after_fault,  // of a kernel, which the driver tells a debugger and then never the program
    memory_kind,      // not while a sampler is attached
  };

  Step step;
  std::uint32_t process = 0, revision = 0, capabilities = 0;  // of the sampler
  std::uint64_t address = 0;
  Opening opening{};
};

// None if the name is taken.
inline detail::descriptor bound_socket(const std::string& name) {
  const std::string path = layout::socket_path(name);
  sockaddr_un address{AF_UNIX, {}};
  path.copy(address.sun_path, sizeof address.sun_path);
  detail::descriptor bound(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const auto length = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size());
  return bind(bound.get(), reinterpret_cast<const sockaddr*>(&address), length) == 0 ? std::move(bound)
                                                                                     : detail::descriptor();
}

class HelperLink {
 public:
  explicit HelperLink(const std::string& socket) : socket_(detail::connect_to(socket)) {}

  // Nothing if the program has gone, or has not answered in time. A negative time is for ever.
  [[nodiscard]] std::optional<std::uint32_t> ask(const Handshake& request, int patience_ms = -1, int file = -1) const {
    std::uint32_t answer = 0;
    pollfd event{socket_.get(), POLLIN, 0};
    // Not with `send` or `recv`, which in the sampler wait for the answer to `connect`.
    const bool is_answered = detail::socket_message(request, file).send_to(socket_.get()) &&
                             TEMP_FAILURE_RETRY(poll(&event, 1, patience_ms)) == 1 &&
                             read(socket_.get(), &answer, sizeof answer) == sizeof answer;
    return is_answered ? std::optional(answer) : std::nullopt;
  }

  // The helper says nothing unasked.
  [[nodiscard]] int fd() const { return socket_.get(); }

 private:
  detail::descriptor socket_;
};

}  // namespace warpdog::sampler
