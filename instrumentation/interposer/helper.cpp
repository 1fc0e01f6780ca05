#include "instrumentation/interposer/helper.hpp"

#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include <warpdog/detail/quiet_thread.hpp>

#include "instrumentation/interposer/attach_gate.hpp"
#include "instrumentation/interposer/hang_up.hpp"
#include "instrumentation/interposer/known_kernels.hpp"
#include "instrumentation/interposer/listener.hpp"
#include "instrumentation/sampler/debugger_api.hpp"

namespace warpdog::interposer {
namespace {

using namespace std::chrono_literals;
using sampler::Handshake;

std::atomic<bool> is_attached;
std::atomic<int> objections;
std::atomic<pid_t> helped_process;

void object_to_samplers() {
  ++objections;
  // A forked child has no helper.
  for (int waited = 0; is_attached && helped_process == getpid() && waited < 2000; ++waited)
    std::this_thread::sleep_for(10ms);
}

bool is_connected(const detail::descriptor& socket) {
  sockaddr_un peer{};
  socklen_t size = sizeof peer;
  return getpeername(socket.get(), reinterpret_cast<sockaddr*>(&peer), &size) == 0;
}

// The driver may not be listening yet.
bool connect_and_say(const detail::descriptor& socket, const sampler::Opening& opening) {
  if (opening.address_size > sizeof opening.address || opening.size > opening.bytes.size()) return false;
  const auto* address = reinterpret_cast<const sockaddr*>(&opening.address);
  for (int attempt = 0; attempt < 3000; ++attempt, std::this_thread::sleep_for(1ms))
    if (connect(socket.get(), address, opening.address_size) == 0)
      return std::cmp_equal(send(socket.get(), opening.bytes.data(), opening.size, MSG_NOSIGNAL), opening.size);
  return false;
}

class Helper {
 public:
  explicit Helper(Listener listener) : listener_(std::move(listener)) {}

  void run() {
    constexpr int most_rescues = 20, patience_ms = 3000;
    for (bool is_open = true; is_open;) {
      is_open = serve_one(-1);
      // Only a sampler that attaches and detaches frees a device that another has left stopped.
      for (int rescue = 0; is_attached && rescue < most_rescues; ++rescue) {
        const pid_t rescuer = start_rescuer();
        serve_one(patience_ms);
        if (rescuer > 0) rescuers_.push_back(rescuer);
      }
      for (const pid_t rescuer : std::exchange(rescuers_, {})) reap(rescuer);
    }
  }

 private:
  // False if the program has closed the socket.
  bool serve_one(int patience_ms) {
    const std::optional<detail::descriptor> accepted = listener_.accept(patience_ms);
    if (!accepted) return false;
    const detail::descriptor& peer = *accepted;
    if (!peer) return true;
    std::vector<detail::descriptor> held;
    for (;;) {
      detail::socket_message<Handshake> request;
      if (recvmsg(peer.get(), &request.header, MSG_WAITALL | MSG_CMSG_CLOEXEC) != sizeof request.body) break;
      if (detail::descriptor socket = request.take_file()) held.push_back(std::move(socket));
      const std::uint32_t answer = carry_out(request.body, held);
      send(peer.get(), &answer, sizeof answer, MSG_NOSIGNAL);
    }
    if (is_attached) {
      give_up_visit(held);
    } else {
      hang_up(held);
      AttachGate::reopen();
    }
    return true;
  }

  void give_up_visit(std::span<const detail::descriptor> held) {
    AttachGate::shut();
    word_named("cudbgIpcFlag") = 0;
    if (std::ranges::none_of(held, is_connected)) return;
    awaited_ = 0;
    hang_up_gently(held);
  }

  std::uint32_t carry_out(const Handshake& request, std::span<const detail::descriptor> held) {
    switch (request.step) {
      case Handshake::Step::identify: return awaited_ != 0 ? awaited_ : request.process;
      case Handshake::Step::attach: return request.process == awaited_ ? sampler::api::success : attach(request);
      case Handshake::Step::connect: return !held.empty() && connect_and_say(held.back(), request.opening) ? 0 : 1;
      case Handshake::Step::start_events:
        awaited_ = 0;
        word_named("cudbgIpcFlag") = 1;
        return word_named("cudbgResumeForAttachDetach");
      case Handshake::Step::detach:
        awaited_ = 0;
        AttachGate::shut();
        detach_();
        return word_named("cudbgResumeForAttachDetach");
      case Handshake::Step::finish:
        if (!is_attached) return 0;
        for (const char* name : {"cudbgDebuggerCapabilities", "cudbgDebuggerInitialized", "cudbgIpcFlag"})
          word_named(name) = 0;
        awaited_ = 0;
        is_attached = false;
        return 0;
      case Handshake::Step::end_after_fault:
        dprintf(STDERR_FILENO,
                "warpdog: a kernel of process %d has faulted or trapped just as it was sampled. The driver "
                "would let it go on with no error, so the process is ended; --no-sampling shows the error\n",
                getpid());
        return static_cast<std::uint32_t>(kill(getpid(), SIGKILL));
      case Handshake::Step::memory_kind: break;
    }
    return static_cast<std::uint32_t>(kind_of(request.address));
  }

  static sampler::MemoryKind kind_of(std::uint64_t address) {
    using sampler::MemoryKind;
    constexpr int memory_type = 2, is_managed = 8, device_ordinal = 9, host = 1, device = 2;
    std::uint64_t type = 0, managed = 0, ordinal = 0;
    if (driver().pointer_attribute(&type, memory_type, address) != success ||
        driver().pointer_attribute(&managed, is_managed, address) != success || managed != 0)
      return MemoryKind::other;
    if (type == host) return MemoryKind::pinned;
    if (type != device || driver().pointer_attribute(&ordinal, device_ordinal, address) != success)
      return MemoryKind::other;
    // Where kernels run on several devices, it is not known here which of them polls the word.
    const std::uint64_t its = std::uint64_t{1} << ordinal % 64, in_use = known_kernels().devices();
    if (in_use == its) return MemoryKind::device;
    return in_use != 0 && (in_use & its) == 0 ? MemoryKind::peer : MemoryKind::other;
  }

  std::uint32_t attach(const Handshake& request) {
    constexpr int tries = 20;
    if (!attach_.exists() || !detach_.exists()) return sampler::api::not_supported;
    // Another debugger's session is not to be disturbed.
    if (!is_attached && word_named("cudbgIpcFlag") != 0) return sampler::api::attach_not_possible;
    if (!is_attached.exchange(true) && objections != 0) return is_attached = false, sampler::api::attach_not_possible;
    AttachGate::shut();
    word_named("cudbgApiClientPid") = request.process;
    word_named("cudbgApiClientRevision") = request.revision;
    word_named("cudbgSessionId") = 0;
    word_named("cudbgDebuggerCapabilities") = request.capabilities;
    volatile std::uint32_t& error = word_named("cudbgReportedDriverInternalErrorCode");
    for (int attempt = 0; attempt < tries; ++attempt, std::this_thread::sleep_for(100ms)) {
      error = 0;
      attach_();
      if (error != sampler::api::attach_not_possible) break;
    }
    if (error == sampler::api::success) awaited_ = request.process;
    // The debugger's library has just been loaded, and of the handlers of `exit` the last runs first.
    [[maybe_unused]] static const int registered = std::atexit(object_to_samplers);
    return error;
  }

  volatile std::uint32_t& word_named(const char* name) {
    void* found = dlsym(own_driver(), name);
    return found != nullptr ? *static_cast<std::uint32_t*>(found) : unused_;
  }

  // Zero if it cannot be started.
  pid_t start_rescuer() {
    std::string program = file_holding(&is_attached), library = file_holding(dlsym(own_driver(), "cudbgApiAttach"));
    program = program.substr(0, program.rfind('/') + 1) + sampler::sampler_program;
    std::string name = listener_.name(), option = "--release";
    const std::array<char*, 5> arguments = {program.data(), name.data(), library.data(), option.data()};
    pid_t id = 0;
    return posix_spawn(&id, program.c_str(), nullptr, nullptr, arguments.data(), environ) == 0 ? id : 0;
  }

  // It may yet be waiting for this very thread, so this cannot block.
  static void reap(pid_t rescuer) {
    for (int attempt = 0; attempt < 100 && waitpid(rescuer, nullptr, WNOHANG) == 0; ++attempt)
      std::this_thread::sleep_for(10ms);
  }

  Listener listener_;
  DriverCall<> attach_{"cudbgApiAttach"}, detach_{"cudbgApiDetach"};
  std::vector<pid_t> rescuers_;
  // The sampler that the driver has been told of, until that has connected. The program's threads may be waiting for it
  // in the driver, and a second attach would leave them there, so the next sampler takes the place of one that has
  // died.
  std::uint32_t awaited_ = 0;
  std::uint32_t unused_ = 0;
};

}  // namespace

std::string start_helper() {
  Listener listener("helper");
  std::string name = listener.name();
  if (name.empty()) return name;
  helped_process = getpid();
  detail::quiet_thread([helper = Helper(std::move(listener))]() mutable { helper.run(); }).detach();
  return name;
}

bool is_sampler_attached() { return is_attached; }

NoSampler::NoSampler() { object_to_samplers(); }
NoSampler::~NoSampler() { --objections; }

// Thread-local objects are destroyed before any handler of `exit` runs.
void keep_samplers_from_exit() {
  struct AtExit {
    ~AtExit() { object_to_samplers(); }
  };
  if (gettid() == getpid()) thread_local const AtExit at_exit;
}

}  // namespace warpdog::interposer
