// Just enough of the CUDA driver. A kernel is its name and takes as many milliseconds as it has blocks, or, if it is
// called "gate", until cuOpenGate. Variables named FAKE_* make it one driver or another, and so does FAKE_OLD at build
// time. It aborts where the real one would crash, deadlock or spoil a capture.
#include <dlfcn.h>

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

#include "instrumentation/interposer/driver.hpp"
#include "tests/fake_driver/shared_state.hpp"

namespace {

using namespace fake;
using namespace warpdog::interposer;

struct Operation {
  std::vector<std::size_t> after;
  Clock::time_point submitted, end;
  unsigned ms = 0;
  bool is_gate = false;
};

struct Event {
  std::size_t operation = 0;
  int resets = 0;
};

// Streams whose handles are 8192 or more do not wait for the legacy stream.
class Device {
 public:
  std::size_t submit(void* stream, unsigned ms, bool is_gate = false) {
    const std::lock_guard guard(lock_);
    Operation& added = operations_.emplace_back(Operation{awaited_by(stream), Clock::now(), {}, ms, is_gate});
    schedule(added);
    return last_[id_of(stream)] = operations_.size() - 1;
  }

  // It blocks while the stream's queue is full.
  void enqueue(void* stream, unsigned ms, bool is_gate = false) {
    constexpr std::size_t room = 1021;
    std::unique_lock guard(lock_);
    std::deque<std::size_t>& queue = queues_[id_of(stream)];
    const std::size_t oldest = queue.size() < room ? 0 : queue.front();
    guard.unlock();
    for (; !has_ended(oldest); pause()) state().is_queue_full = true;
    state().is_queue_full = false;
    const std::size_t added = submit(stream, ms, is_gate);
    guard.lock();
    if (queue.size() == room) queue.pop_front();
    queue.push_back(added);
  }

  bool has_ended(std::size_t operation) {
    const std::lock_guard guard(lock_);
    return operation == 0 || (operations_[operation].end <= Clock::now() && state().is_suspended == 0);
  }

  bool is_idle(void* stream) {
    std::unique_lock guard(lock_);
    const std::vector<std::size_t> last =
        id_of(stream).first == legacy_stream ? awaited_by(stream) : std::vector{last_[id_of(stream)]};
    guard.unlock();
    return std::ranges::all_of(last, [&](std::size_t operation) { return has_ended(operation); });
  }

  int drain() {
    while (state().busy_until.load() > Clock::now() || state().is_suspended != 0) pause();
    return 0;
  }

  void open_gate() {
    const std::lock_guard guard(lock_);
    opened_ = Clock::now();
    state().busy_until = Clock::time_point();
    for (Operation& operation : operations_) schedule(operation);
  }

  void destroy(void* stream) {
    const std::lock_guard guard(lock_);
    destroyed_.insert(stream);
  }

  static void pause() { std::this_thread::sleep_for(std::chrono::microseconds(200)); }

 private:
  using StreamId = std::pair<void*, pid_t>;

  [[nodiscard]] StreamId id_of(void* stream) const {
    if (destroyed_.contains(stream)) std::abort();
    return {stream == nullptr ? legacy_stream : stream, stream == per_thread_stream ? gettid() : 0};
  }

  [[nodiscard]] std::vector<std::size_t> awaited_by(void* stream) const {
    const auto blocks = [](void* handle) { return reinterpret_cast<std::uintptr_t>(handle) < 8192; };
    const StreamId own = id_of(stream);
    std::vector<std::size_t> awaited;
    for (const auto& [id, last] : last_)
      if (id == own ||
          (blocks(id.first) && blocks(own.first) && (id.first == legacy_stream || own.first == legacy_stream)))
        awaited.push_back(last);
    return awaited;
  }

  void schedule(Operation& operation) {
    Clock::time_point start = operation.is_gate ? std::max(operation.submitted, opened_) : operation.submitted;
    for (const std::size_t before : operation.after) start = std::max(start, operations_[before].end);
    operation.end = start + std::chrono::milliseconds(operation.ms);
    state().busy_until = std::max(state().busy_until.load(), operation.end);
  }

  std::mutex lock_;
  std::deque<Operation> operations_{1};
  std::map<StreamId, std::size_t> last_;
  std::map<StreamId, std::deque<std::size_t>> queues_;
  std::set<void*> destroyed_;
  Clock::time_point opened_ = Clock::now() + std::chrono::hours(1);
};

// The interposer may use it until the process ends.
Device& device() {
  static Device& only = *new Device;
  return only;
}

std::atomic<int> resets;
std::atomic<bool> is_capturing = false, is_primary_active = true;

void keep_out_of_a_handshake() {
  if (state().is_in_handshake && setting("FAKE_HANDSHAKE_MS") != 0) std::abort();
}

int launch(const char* kernel, unsigned blocks, void* stream) {
  keep_out_of_a_handshake();
  if (is_capturing) return 0;
  device().enqueue(stream, blocks, std::string_view(kernel) == "gate");
  return setting("CUDA_LAUNCH_BLOCKING") != 0 ? device().drain() : 0;
}

}  // namespace

extern "C" {

int cuGetProcAddress_v2(const char* name, void** function, int /*version*/, unsigned long /*flags*/, void* /*status*/) {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&launch), &self);
  *function = dlsym(dlopen(self.dli_fname, RTLD_LAZY), name);
  return 0;
}

int cuLaunchKernel(const char* kernel, unsigned blocks, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                   void* stream, void*, void*) {
  return launch(kernel, blocks, stream);
}

int cuLaunchCooperativeKernel(const char* kernel, unsigned blocks, unsigned, unsigned, unsigned, unsigned, unsigned,
                              unsigned, void* stream, void*) {
  return launch(kernel, blocks, stream);
}

int cuLaunchKernelEx(const LaunchConfig* config, const char* kernel, void*, void*) {
  return launch(kernel, config->grid[0], config->stream);
}

int cuGraphLaunch(unsigned ms, void* stream) { return launch("", ms, stream); }
int cuStreamWaitValue32(void* stream, unsigned ms) { return launch("", ms, stream); }
int cuMemsetD8Async(void* /*place*/, int /*value*/, unsigned ms, void* stream) { return launch("", ms, stream); }
int cuCtxSynchronize() { return device().drain(); }
int cuMemFree() { return device().drain(); }
int cuIpcGetMemHandle() { return 0; }

int cuOpenGate() {
  device().open_gate();
  return 0;
}

int cuStreamQuery(void* stream) {
  if (is_capturing) std::abort();
  return device().is_idle(stream) ? success : not_ready;
}

int cuStreamCreate() { return 0; }

int cuStreamDestroy(void* stream) {
  device().destroy(stream);
  return 0;
}

int cuModuleUnload() { return 0; }

int cuModuleGetFunction(const char** function, void* /*module*/, const char* name) {
  *function = name;
  return 0;
}

#ifdef FAKE_OLD
constexpr int driver_version = 41;
#else
constexpr int driver_version = 42;

int cuFuncGetName(const char** name, const char* kernel) {
  *name = kernel;
  return 0;
}
#endif

int cuDriverGetVersion(int* version) {
  *version = driver_version;
  return 0;
}

int cuDeviceGetCount(int* count) {
  *count = 1;
  return 0;
}

int cuDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  constexpr int multiprocessor_count = 16;
  *value = attribute == multiprocessor_count ? 10 : setting("FAKE_MPS");
  return 0;
}

int cuMemGetInfo_v2(std::size_t* free, std::size_t* all) {
  *free = *all = static_cast<std::size_t>(setting("FAKE_FREE_MIB", 80'000)) << 20;
  return 0;
}

int cuPointerGetAttribute(unsigned* value, int attribute) {
  constexpr int memory_type = 2, device_ordinal = 9;
  *value = attribute == device_ordinal ? static_cast<unsigned>(setting("FAKE_MEMORY_DEVICE")) : 0;
  if (attribute == memory_type) *value = setting("FAKE_PINNED") != 0 ? 1 : 2;
  return 0;
}

int cuCtxGetDevice(int* ordinal) {
  *ordinal = 0;
  return 0;
}

int cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, void* /*kernel*/, int threads, std::size_t shared_bytes) {
  static int asked = 0;
  ++asked;
  if (asked > setting("FAKE_MOST_OCCUPANCIES", asked)) std::abort();
  std::this_thread::sleep_for(std::chrono::milliseconds(setting("FAKE_OCCUPANCY_MS")));
  *blocks = std::min(2048 / threads, static_cast<int>(100'000 / (shared_bytes + 1)));
  return setting("FAKE_OCCUPANCY_ERROR");
}

int cuCtxGetCurrent(void** context) {
  static int only = 0;
  *context = &only;
  return 0;
}

int cuCtxSetCurrent() {
  keep_out_of_a_handshake();
  return 0;
}

int cuDevicePrimaryCtxGetState(int /*device*/, unsigned* /*flags*/, int* is_active) {
  *is_active = is_primary_active ? 1 : 0;
  return 0;
}

int cuDevicePrimaryCtxRetain(void** context) { return cuCtxGetCurrent(context); }
int cuDevicePrimaryCtxRelease() { return 0; }

int cuDevicePrimaryCtxReset() {
  ++resets;
  return 0;
}

int cuCtxDetach() { return cuDevicePrimaryCtxReset(); }
int cuCtxDestroy() { return device().drain(); }

// With FAKE_LAST_USER, the green context is not the current one, but all that keeps that alive.
int cuCtxFromGreenCtx(void** context) { return setting("FAKE_LAST_USER") != 0 ? 0 : cuCtxGetCurrent(context); }

int cuGreenCtxDestroy() {
  is_primary_active = setting("FAKE_LAST_USER") == 0;
  return cuDevicePrimaryCtxReset();
}

int cuStreamBeginCapture() {
  is_capturing = true;
  return 0;
}

int cuStreamBeginCaptureInANewWay() { return cuStreamBeginCapture(); }

int cuStreamEndCapture() {
  constexpr int illegal_state = 401;
  return is_capturing.exchange(false) ? 0 : illegal_state;
}

int cuStreamIsCapturing(void* /*stream*/, int* status) {
  *status = is_capturing ? 1 : 0;
  return 0;
}

int cuFuncLoad() { return 0; }

int cuEventCreate(Event** event) {
  static auto& events = *new std::deque<Event>;
  static std::mutex lock;
  const std::lock_guard guard(lock);
  *event = &events.emplace_back(Event{0, resets});
  return 0;
}

int cuEventRecord(Event* event, void* stream) {
  if (is_capturing || event->resets != resets) std::abort();
  ++state().events;
  std::atomic_ref(event->operation) = device().submit(stream, 0);
  return 0;
}

int cuEventQuery(Event* event) {
  if (event->resets != resets) std::abort();
  return device().has_ended(std::atomic_ref(event->operation)) ? success : not_ready;
}
}
