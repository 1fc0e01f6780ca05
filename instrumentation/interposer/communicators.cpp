#include "instrumentation/interposer/communicators.hpp"

#include <list>
#include <numeric>

#include "instrumentation/interposer/tracker.hpp"
#include "instrumentation/nccl/profiler_api.hpp"

namespace warpdog::interposer {
namespace {

struct Communicators {
  std::mutex lock;
  std::list<Communicator> all;
};

// Never destroyed: NCCL may call until the process ends.
Communicators& communicators() {
  static Communicators& only = *new Communicators;
  return only;
}

// NCCL tells of an operation just after it has launched the kernel, in the same thread. One that comes in another way
// is a graph's, or is put off behind one, and leaves the counts in doubt.
void note_collective(Communicator& communicator, const nccl::Event::Collective& event, Tracker& tracker) {
  const auto* const operation = std::ranges::find(counted_operations, event.operation);
  if (operation == counted_operations.end()) return;
  std::unique_lock guard(communicators().lock);
  communicator.has_counts &= Tracker::has_launched_a_collective() ? 1 : 0;
  const auto number = static_cast<std::uint32_t>(event.earlier_calls + 1);
  communicator.counts[static_cast<std::size_t>(operation - counted_operations.begin())] = number;
  const std::uint32_t position =
      communicator.has_counts != 0 ? std::accumulate(communicator.counts.begin(), communicator.counts.end(), 0U) : 0;
  guard.unlock();
  tracker.describe_collective([&](CollectiveCall& call) {
    // Of a group, the first stands for all.
    if (call.communicator != 0) return;
    call = {communicator.hash, event.count, number, position};
    layout::write_text(call.operation, event.operation);
    layout::write_text(call.type, event.type);
  });
}

void note_transfer(const Communicator& communicator, const nccl::Event::Transfer& event, Tracker& tracker) {
  tracker.describe_collective([&](CollectiveCall& call) {
    if (call.number != 0) return;
    const bool is_mixed = call.communicator != 0 && std::string_view(call.operation) != event.operation;
    call.communicator = communicator.hash;
    layout::write_text(call.operation, is_mixed ? "SendRecv" : event.operation);
    if (call.peer_count < call.peers.size()) call.peers[call.peer_count] = static_cast<std::uint32_t>(event.peer);
    ++call.peer_count;
  });
}

int start(void** context, int* events, const char* /*name*/, std::uint64_t hash, int /*nodes*/, int size, int rank,
          void* /*logger*/) {
  const std::lock_guard guard(communicators().lock);
  *context = &communicators().all.emplace_back(
      Communicator{hash, static_cast<std::uint32_t>(rank), static_cast<std::uint32_t>(size), {}, 1});
  *events = nccl::collective_event | nccl::transfer_event;
  return 0;
}

int start_event(void* context, void** handle, const nccl::Event* event) {
  *handle = nullptr;
  Tracker* tracker = Tracker::if_started();
  if (tracker == nullptr || context == nullptr) return 0;
  Communicator& communicator = *static_cast<Communicator*>(context);
  if (event->kind == nccl::collective_event) note_collective(communicator, event->collective, *tracker);
  if (event->kind == nccl::transfer_event) note_transfer(communicator, event->transfer, *tracker);
  return 0;
}

int finish(void* context) {
  const std::lock_guard guard(communicators().lock);
  communicators().all.remove_if([&](const Communicator& each) { return &each == context; });
  return 0;
}

}  // namespace

std::uint32_t list_communicators(std::span<Communicator> into) {
  const std::lock_guard guard(communicators().lock);
  const std::size_t size = std::min(into.size(), communicators().all.size());
  std::copy_n(communicators().all.begin(), size, into.begin());
  return static_cast<std::uint32_t>(size);
}

extern "C" [[gnu::visibility("default")]] const nccl::Profiler ncclProfiler_v4 = {
    "warpdog", start, start_event, [](void*) { return 0; }, [](void*, int, void*) { return 0; }, finish};

}  // namespace warpdog::interposer
