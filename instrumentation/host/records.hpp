// What the interposer sends to whoever connects to its socket for stacks: records, and then the end.
#pragma once

#include <array>
#include <cstdint>

namespace warpdog::host {

struct RecordHead {
  enum class Kind : std::uint32_t {
    maps,           // /proc/self/maps
    test,           // PYTEST_CURRENT_TEST
    python,         // the stacks of all threads, as faulthandler prints them
    thread,         // a ThreadRecord, and the thread's stack from its stack pointer up
    launch,         // a kernel's mangled name; the next two are of the call that launched it
    launch_python,  // one stack, as faulthandler prints it
    launch_native,  // return addresses
  };

  Kind kind;
  std::uint32_t size;
};

// Enough to unwind from. A register that is not known is zero.
struct Registers {
  std::uint64_t pc = 0, sp = 0, fp = 0;
};

struct ThreadRecord {
  Registers registers;
  std::uint64_t pthread = 0;  // by which Python knows it
  std::int32_t id = 0;
  std::uint8_t is_running = 0;
  char name[19] = {}, call[64] = {};
};

}  // namespace warpdog::host
