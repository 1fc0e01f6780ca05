// The thread that tells the watchdog where the program's threads are. It stops none of them, and sends them no signal.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "instrumentation/host/records.hpp"

namespace warpdog::interposer {

// Where a launch was made.
struct Origin {
  std::string python;
  std::vector<void*> native;
};

std::shared_ptr<const Origin> origin_of_this_call();

// What only the tracker knows.
struct DriverUse {
  struct Call {
    std::string_view name;
    host::Registers registers;  // as it began
  };

  std::map<pid_t, Call> calls;
  std::vector<std::pair<std::string, std::shared_ptr<const Origin>>> launches;  // that are running, by their kernels
};

// Returns the name of its socket, or nothing if there is none.
std::string start_stack_server(std::function<DriverUse()> driver_use);

}  // namespace warpdog::interposer
