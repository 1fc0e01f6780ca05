// The layout of a GPU core dump, as cuda-gdb's cudacoredump.h documents it. Each namespace has the byte offsets in a
// row of one table. Rows grow with the driver, so a field may lie past the end of one.
#pragma once

#include <cstddef>
#include <cstdint>

namespace warpdog::dump {

// Counted from SHT_LOUSER.
enum class SectionType : std::uint32_t {
  managed = 1,
  global = 2,
  local = 3,
  shared = 4,
  registers = 5,
  unrelocated_image = 6,
  image = 7,
  backtrace = 8,
  devices = 9,
  contexts = 10,
  sms = 11,
  grids = 12,
  blocks = 13,
  warps = 14,
  lanes = 15,
  modules = 16,
  predicates = 17,
  parameters = 18,
  uniform_registers = 19,
  uniform_predicates = 20,
  banks = 21,
};

namespace device_row {
constexpr std::size_t name = 0, sms = 36, warps_per_sm = 40, major = 56, minor = 60;
}

namespace context_row {
constexpr std::size_t id = 0, shared_window = 8;
}

namespace module_row {
constexpr std::size_t handle = 0;
}

namespace grid_row {
constexpr std::size_t id = 0, context = 8, entry = 24, module = 32, parameters_at = 48, registers = 68;
constexpr std::size_t blocks = 72, threads = 84, cluster = 104;
}  // namespace grid_row

namespace bank_row {
constexpr std::size_t address = 0, number = 12;
}

// They tell of a fault whose warps have all exited.
namespace sm_row {
constexpr std::size_t exception = 8, has_error_pc = 12, error_pc = 16;
}

namespace block_row {
constexpr std::size_t grid = 0, index = 8, cluster = 24;
}

namespace warp_row {
constexpr std::size_t error_pc = 0, has_error_pc = 24, shared_bytes = 40;
}

namespace lane_row {
constexpr std::size_t pc = 0, thread = 20, exception = 32, convergence_state = 48;
}

namespace frame_row {
constexpr std::size_t return_address = 8;
}

// Up to sm_90, a launch's constant bank starts with its sizes.
namespace constant_bank {
constexpr std::size_t threads = 0, blocks = 12;
constexpr std::size_t blackwell_threads = 0x360, blackwell_blocks = 0x370;  // from sm_100 on
}  // namespace constant_bank

}  // namespace warpdog::dump
