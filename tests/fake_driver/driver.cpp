// Just enough of the CUDA driver. A stream is the time at which its work ends, and a kernel is its name and takes as
// many milliseconds as it has blocks.
#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <map>
#include <thread>

namespace {

using Clock = std::chrono::steady_clock;
using Event = std::atomic<Clock::time_point>;

Clock::time_point& end_of(void* stream) {
  static std::map<void*, Clock::time_point> ends;
  return ends[stream == nullptr ? reinterpret_cast<void*>(1) : stream];
}

bool is_capturing = false;

int occupy(void* stream, unsigned ms) {
  if (is_capturing) return 0;
  end_of(stream) = std::max(end_of(stream), Clock::now()) + std::chrono::milliseconds(ms);
  return 0;
}

int drain() {
  std::this_thread::sleep_until(end_of(nullptr));
  return 0;
}

}  // namespace

extern "C" {

int cuGetProcAddress_v2(const char* name, void** function, int /*version*/, unsigned long /*flags*/, void* /*status*/) {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&drain), &self);
  *function = dlsym(dlopen(self.dli_fname, RTLD_LAZY), name);
  return 0;
}

int cuLaunchKernel(void* /*kernel*/, unsigned blocks, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                   void* stream, void*, void*) {
  return occupy(stream, blocks);
}

int cuStreamWaitValue32(void* stream, unsigned ms) { return occupy(stream, ms); }
int cuCtxSynchronize() { return drain(); }
int cuMemFree() { return drain(); }
int cuDriverGetVersion() { return 42; }

int cuCtxGetCurrent(void** context) {
  static int only = 0;
  *context = &only;
  return 0;
}

int cuDevicePrimaryCtxGetState(int /*device*/, unsigned* /*flags*/, int* is_active) {
  *is_active = 1;
  return 0;
}

int cuDevicePrimaryCtxRetain(void** context) { return cuCtxGetCurrent(context); }
int cuDevicePrimaryCtxRelease() { return 0; }
int cuDevicePrimaryCtxReset() { return 0; }

int cuStreamBeginCapture() {
  is_capturing = true;
  return 0;
}

int cuStreamEndCapture() {
  is_capturing = false;
  return 0;
}

int cuStreamIsCapturing(void* /*stream*/, int* status) {
  *status = is_capturing ? 1 : 0;
  return 0;
}

int cuFuncGetName(const char** name, const char* kernel) {
  *name = kernel;
  return 0;
}

int cuEventCreate(Event** event) {
  *event = new Event;
  return 0;
}

int cuEventRecord(Event* event, void* stream) {
  if (is_capturing) std::abort();
  // A stream's queue is finite.
  if (static int recorded = 0; ++recorded % 1000 == 0) drain();
  *event = end_of(stream);
  return 0;
}

int cuEventQuery(const Event* event) { return Clock::now() >= event->load() ? 0 : 600; }
}
