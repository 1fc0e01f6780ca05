// What each thread of a dumped launch is doing: the code's meaning, with the values from its registers.
#pragma once

#include "instrumentation/dump/programs.hpp"

namespace warpdog::dump {

// Whether a lane that polls this address waits only for device memory. One that skips its load, at the end of an array,
// has an address that the driver knows nothing of, and counts as those beside it do.
bool is_in_device_memory(const std::map<Address, GlobalWord>& words, Address address);

class Code {
 public:
  // Where the program has no listing, threads are computing, at a function and offset.
  Code(const Grid& grid, const Program& program) : grid_(grid), program_(program) {}

  std::vector<Lanes> lanes_of(const Block& block);
  // Its index in `locations`.
  std::size_t locate(Address address, const std::vector<Address>& returns = {});
  [[nodiscard]] const std::vector<Location>& locations() const { return locations_; }
  // The address and the return addresses of each location.
  [[nodiscard]] const auto& located() const { return located_; }

 private:
  ThreadState state_of(const sass::Place& place, const Warp& warp, const Lane& lane);
  ThreadState state_at(const sass::Instruction& barrier, const Warp& warp, const Lane& lane);
  ThreadState state_in(const sass::Place& polling, const Warp& warp, const Lane& lane);
  ThreadState state_of_block(const Block& block, const sass::Place& polling, const ThreadState& own);
  // `states` are those of its lanes.
  [[nodiscard]] Trace trace_of(const Block& block, const Warp& warp, const std::vector<ThreadState>& states) const;
  [[nodiscard]] Confinement confinement_of(const sass::Place* place, const Lane& lane, const ThreadState& state) const;
  [[nodiscard]] std::optional<Address> value_of(const std::optional<sass::Operand>& operand, const Warp& warp,
                                                const Lane& lane) const;

  const Grid& grid_;
  const Program& program_;
  std::vector<Location> locations_;
  std::map<std::pair<Address, std::vector<Address>>, std::size_t> located_;
};

}  // namespace warpdog::dump
