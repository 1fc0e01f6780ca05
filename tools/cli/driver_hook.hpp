// A directory of links through which programs load the interposer in place of the CUDA driver.
#pragma once

#include <filesystem>
#include <map>

#include <warpdog/detail/descriptor.hpp>

namespace warpdog {

using Variables = std::map<std::string, std::string>;

// Empty if there is none. Loading it does not start it.
std::filesystem::path real_driver();
// Throws std::runtime_error if it is missing.
std::filesystem::path interposer_library();

class DriverHook {
 public:
  // Temporary, unless it is given a place. On a machine with no driver, it makes nothing.
  explicit DriverHook(const std::filesystem::path& lasting = {});
  DriverHook(const DriverHook&) = delete;
  DriverHook& operator=(const DriverHook&) = delete;
  ~DriverHook();

  // To start programs with. The driver's pipes and dumps go into the directory too.
  [[nodiscard]] Variables variables(bool arm_dumps) const;

  // Which has it too, and is to remove it.
  void leave_to_a_fork() { lock_ = detail::descriptor(); }

 private:
  std::filesystem::path directory_;
  detail::descriptor lock_;  // of a temporary one
};

}  // namespace warpdog
