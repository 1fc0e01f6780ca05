// Sets up the environment in which programs load the stand-in in place of the CUDA driver.
#pragma once

#include <filesystem>

#include <warpdog/detail/board_file.hpp>

namespace warpdog {

class DriverHook {
 public:
  // On a machine with no driver, it changes nothing.
  explicit DriverHook(bool arm_dumps);
  DriverHook(const DriverHook&) = delete;
  DriverHook& operator=(const DriverHook&) = delete;
  ~DriverHook();

  // For the links, and for the driver's pipes and dumps. Empty if there is no driver.
  [[nodiscard]] const std::filesystem::path& directory() const { return directory_; }

 private:
  std::filesystem::path directory_;
  detail::descriptor lock_;
};

}  // namespace warpdog
