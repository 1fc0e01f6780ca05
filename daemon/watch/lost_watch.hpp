// Says when a process of the command has loaded a CUDA driver past the interposer, and so is not watched.
#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <string>

namespace warpdog {

class LostWatchFinder {
 public:
  // It looks at the process and its descendants, often at first. `tell` is called by a thread of its own, since reading
  // the memory map of a hung process can block.
  LostWatchFinder(pid_t command, std::function<void(pid_t process, const std::string& driver)> tell);

 private:
  std::shared_ptr<const int> lives_ = std::make_shared<int>();
};

}  // namespace warpdog
