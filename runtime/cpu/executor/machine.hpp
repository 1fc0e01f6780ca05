// The simulated device's size. Its SMs have the limits of an H100's.
#pragma once

#include <cstddef>

#include <warpdog/detail/patience.hpp>
#include <warpdog/layout/schedule.hpp>

namespace warpdog::cpu {

using layout::threads_per_sm;

constexpr unsigned threads_per_block = layout::most_threads_per_block;
// In bytes. An SM allocates shared memory in granules.
constexpr std::size_t shared_granule = 128;
constexpr std::size_t shared_per_sm = std::size_t{228} * 1024;
constexpr std::size_t shared_reserved_per_block = 1024;
constexpr std::size_t shared_per_block = shared_per_sm - shared_reserved_per_block;

struct Machine {
  unsigned devices;
  unsigned sms;  // of each device
  unsigned blocks_per_sm;
  layout::schedule schedule;
  detail::patience patience;
};

// From the environment. A bad value ends the process with a message.
const Machine& machine();

// What is in use on an SM, or what one block needs.
struct Load {
  unsigned threads = 0;
  unsigned blocks = 0;
  std::size_t shared = 0;

  static Load of_block(unsigned threads, std::size_t dynamic_shared) {
    const auto round_up = [](auto amount, auto unit) { return (amount + unit - 1) / unit * unit; };
    return {round_up(threads, layout::warp_size), 1,
            round_up(dynamic_shared + shared_reserved_per_block, shared_granule)};
  }

  Load operator+(Load other) const { return {threads + other.threads, blocks + other.blocks, shared + other.shared}; }
  Load operator-(Load other) const { return {threads - other.threads, blocks - other.blocks, shared - other.shared}; }
  [[nodiscard]] bool fits() const {
    return threads <= threads_per_sm && blocks <= machine().blocks_per_sm && shared <= shared_per_sm;
  }
};

}  // namespace warpdog::cpu
