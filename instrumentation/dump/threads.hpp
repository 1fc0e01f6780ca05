// What each thread of a dumped launch is doing: the code's meaning, with the values from its registers.
#pragma once

#include "instrumentation/dump/places.hpp"
#include "instrumentation/states/states.hpp"

namespace warpdog::dump {

using states::Doing;
using states::Lanes;
using states::Location;
using states::State;
using states::users_line;

class Code {
 public:
  // `flow` may be empty. All threads are then computing, at a function and offset.
  Code(const Grid& grid, std::vector<Function> functions, Flow flow)
      : grid_(grid), functions_(std::move(functions)), flow_(std::move(flow)) {}

  std::vector<Lanes> lanes_of(const Block& block);
  const Location& locate(Address address, const std::vector<Address>& returns = {});

 private:
  State state_of(const Place& place, const Warp& warp, const Lane& lane);
  const Place* place_at(Address pc);
  [[nodiscard]] std::optional<Address> value_of(const std::optional<Operand>& operand, const Warp& warp,
                                                const Lane& lane) const;

  const Grid& grid_;
  std::vector<Function> functions_;
  Flow flow_;
  std::map<Address, Place> places_;
  std::map<std::pair<Address, std::vector<Address>>, Location> locations_;
};

// The outermost function that holds an address.
const Function* function_at(const std::vector<Function>& functions, Address address);

}  // namespace warpdog::dump
