// Between the watchdog and a sampler, over the sampler's standard input. A sampler sends one byte when it has its turn,
// attaches and stops the program's devices, sends a Greeting, and answers requests. When its input ends, for whatever
// reason, it lets the devices go on.
#pragma once

#include <chrono>

#include "instrumentation/sampler/debugger_api.hpp"

namespace warpdog::sampler {

// A sampler lets go by itself if it is asked nothing for as long as it may take to answer.
constexpr std::chrono::seconds longest_answer(8), longest_wait_for_turn(60);

struct Greeting {
  enum class Trouble : api::U32 { none, program_gone, no_interface, untried_version, refused };

  Trouble trouble = Trouble::none;
  api::U32 code = 0;     // the version, or the driver's error
  api::U64 devices = 0;  // a bit for each on which the program has a context
};

struct WarpId {
  api::U32 device = 0, sm = 0, warp = 0;
};

struct Request {
  enum class What : api::U32 {
    device,     // DeviceFacts
    warps,      // api::BatchSizes, and the batch
    grid,       // api::GridInfo of the grid `key`
    image,      // of the module `key`
    constants,  // the start of the first bank of the grid `key`
    resources,  // api::WarpResources
    convergence,
    returns,    // the addresses, innermost first
    registers,  // the first `size` of them
    predicates,
    uniform_registers,
    uniform_predicates,
    shared_memory,  // `size` bytes at `key`
    global_memory,
    generic_memory,
    end_after_fault,  // see Handshake
  };

  What what;
  WarpId at;
  api::U32 lane = 0, size = 0;
  api::U64 key = 0;
};

struct DeviceFacts {
  char name[128], type[16];  // such as sm_90
  api::U32 sms, warps_per_sm;
};

// An answer is its size and its bytes, of which there are none if the driver has refused.
using AnswerSize = api::U64;

}  // namespace warpdog::sampler
