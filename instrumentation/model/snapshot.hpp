// The facts that a diagnosis rests on: who exists, where, and with which values. They blame nobody.
//
// A snapshot is a list of views, each of one device as one kind of evidence showed it at one time. Views refer to each
// other only through global ids, so snapshots of several sources, samples or processes merge by concatenation.
#pragma once

#include <algorithm>

#include "instrumentation/model/board_wait.hpp"
#include "instrumentation/model/gap.hpp"
#include "instrumentation/model/sync_usage.hpp"

namespace warpdog {

enum class Evidence { board, launch_log, dump, live_sample, executor };

constexpr bool samples_a_gpu(Evidence evidence) {
  return evidence == Evidence::dump || evidence == Evidence::live_sample;
}

// What has been seen of a view's sampled threads over time.
enum class Motion {
  unknown,
  circling,  // they and memory have long gone round the same few states, under random timing
  frozen,    // each waits at a barrier or repeats itself exactly, and memory does not change
};

struct DeviceView {
  Evidence evidence = Evidence::board;
  DeviceId id;
  Device device;
  Duration time{};    // when it was read, on a clock of its source that stands while the device does not run the job
  Duration silent{};  // on a board, since any process of the job showed progress; in a sample, since anything changed

  std::vector<Launch> launches;
  std::vector<BoardWait> waits;
  std::optional<SyncUsage> usage;  // once the program has let go of a board

  std::optional<Crash> crash;  // whose warps have exited, so that neither they nor their launch is known

  Motion motion = Motion::unknown;
  bool is_sealed = false;  // nothing outside the device can change what its threads do
  bool has_dumps_armed = false;
  std::vector<Gap> gaps;

  [[nodiscard]] bool has(Gap::Kind gap) const { return std::ranges::count(gaps, gap, &Gap::kind) != 0; }

  void note(Gap gap) {
    if (std::ranges::count(gaps, gap) == 0) gaps.push_back(std::move(gap));
  }
};

// A thread of the program that is blocked in a call of the CUDA driver or runtime.
struct HostThread {
  enum class Call {
    synchronize,  // which is there to wait for the device
    launch,       // which waits while it loads a kernel, or finds its queue full
    other,        // such as a copy or a free, which wait for the device as a side effect
  };

  ProcessId process;
  Call call = Call::other;
  std::string function;
};

inline HostThread host_thread_in(std::string function) {
  using Call = HostThread::Call;
  const Call call = function.ends_with("Synchronize")  ? Call::synchronize
                    : function.starts_with("cuLaunch") ? Call::launch
                                                       : Call::other;
  return {{}, call, std::move(function)};
}

struct Snapshot {
  std::vector<DeviceView> views;
  std::vector<HostThread> host_threads;
};

// A reader sees only a file, and does not know whose it is.
inline void merge(Snapshot& all, Snapshot more, const ProcessId& process) {
  for (DeviceView& view : more.views) all.views.emplace_back(std::move(view)).id.process = process;
  for (HostThread& thread : more.host_threads) all.host_threads.emplace_back(std::move(thread)).process = process;
}

}  // namespace warpdog
