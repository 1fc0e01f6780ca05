// How the driver of this process behaves, where drivers differ.
#pragma once

#include "instrumentation/interposer/driver.hpp"
#include "instrumentation/system/environment.hpp"

namespace warpdog::interposer {

struct DriverCapabilities {
  // A newer driver may have ways to begin a capture that are not hooked.
  bool has_only_known_captures = false;
  // The host sees a launch's programmatic event when the kernel has ended. CUDA also allows it to be seen once the
  // kernel triggers it, which would put the blame on the next kernel. The "early_trigger" and "idle" routes of the
  // device tests show whether another driver or architecture can be added.
  bool shows_carried_events_at_the_end = false;
  // A launch returns only when its kernel has ended.
  bool has_blocking_launches = false;
};

inline DriverCapabilities capabilities_of(const Driver& driver) {
  constexpr int known_version = 13'000, compute_capability_major = 75, hopper = 9;
  int version = 0, devices = 0;
  driver.version(&version);
  driver.device_count(&devices);
  bool all_are_hopper = devices > 0;
  for (int device = 0, major = 0; device < devices && all_are_hopper; ++device)
    all_are_hopper = driver.device_attribute(&major, compute_capability_major, device) == success && major == hopper;
  const std::string blocking(environment("CUDA_LAUNCH_BLOCKING"));
  return {.has_only_known_captures = version <= known_version,
          .shows_carried_events_at_the_end = version == known_version && all_are_hopper,
          .has_blocking_launches = !blocking.empty() && blocking != "0"};
}

}  // namespace warpdog::interposer
