// The thread that lets a sampler into this process, and sees to it that the device never stays stopped.
#pragma once

#include <string>

namespace warpdog::interposer {

// Returns the name of its socket, or nothing if there is none.
std::string start_helper();

bool is_sampler_attached();

// The driver's debugger crashes or hangs if its context, or the process, ends under it. This waits a while for a
// sampler to leave, and lets no other in for as long as it lives.
class NoSampler {
 public:
  NoSampler();
  NoSampler(const NoSampler&) = delete;
  NoSampler& operator=(const NoSampler&) = delete;
  ~NoSampler();
};

// If this is the main thread, the same holds from its `exit` on.
void keep_samplers_from_exit();

}  // namespace warpdog::interposer
