// Where the host threads of a process are.
#pragma once

#include "instrumentation/model/site.hpp"

namespace warpdog {

struct Frame {
  std::string function;  // empty if unknown
  Site site;             // empty without line information
  std::string library;   // the file of native code

  auto operator<=>(const Frame&) const = default;
};

// Both have the innermost frame first.
struct CallStack {
  std::vector<Frame> python, native;

  auto operator<=>(const CallStack&) const = default;
};

struct ThreadStack {
  int id = 0;  // zero if unknown
  std::string name;
  bool is_running = false;  // on a core, and not asleep in the kernel
  std::string call;         // of the CUDA driver, that it is in
  CallStack stack;
  Index alike = 0;  // further threads that are at the same place

  bool operator==(const ThreadStack&) const = default;
};

// The call that has launched a kernel which is still running.
struct LaunchOrigin {
  std::string kernel;
  CallStack stack;

  bool operator==(const LaunchOrigin&) const = default;
};

struct HostState {
  std::string test;                  // pytest's id
  std::vector<ThreadStack> threads;  // the main thread first
  std::vector<LaunchOrigin> launches;
  Index age_ms = 0;  // since it was taken

  bool operator==(const HostState&) const = default;
};

// The innermost frame that is not of an installed package, the system or CUDA; or failing that, the best that there is.
const Frame* users_frame(const CallStack& stack);

}  // namespace warpdog
