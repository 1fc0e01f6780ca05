// What each thread of a dumped launch is doing: the code's meaning, with the values from its registers.
#pragma once

#include "instrumentation/dump/core.hpp"
#include "instrumentation/sass/places.hpp"

namespace warpdog::dump {

class Code {
 public:
  // `flow` may be empty. All threads are then computing, at a function and offset.
  Code(const Grid& grid, std::vector<sass::Function> functions, sass::ControlFlowGraph flow)
      : grid_(grid), functions_(std::move(functions)), flow_(std::move(flow)) {}

  std::vector<Lanes> lanes_of(const Block& block);
  // Its index in `locations`.
  std::size_t locate(Address address, const std::vector<Address>& returns = {});
  [[nodiscard]] const std::vector<Location>& locations() const { return locations_; }

 private:
  ThreadState state_of(const sass::Place& place, const Warp& warp, const Lane& lane);
  const sass::Place* place_at(Address pc);
  [[nodiscard]] std::optional<Address> value_of(const std::optional<sass::Operand>& operand, const Warp& warp,
                                                const Lane& lane) const;

  const Grid& grid_;
  std::vector<sass::Function> functions_;
  sass::ControlFlowGraph flow_;
  std::map<Address, sass::Place> places_;
  std::vector<Location> locations_;
  std::map<std::pair<Address, std::vector<Address>>, std::size_t> located_;
};

}  // namespace warpdog::dump
