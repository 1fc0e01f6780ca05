// Control and data flow in a listing. Calls are edges like any other, so a loop may run through several functions.
#pragma once

#include <map>
#include <set>

#include "instrumentation/sass/listing.hpp"

namespace warpdog::sass {

// Positions in the listing.
using Steps = std::set<std::size_t>;

class ControlFlowGraph {
 public:
  explicit ControlFlowGraph(Listing listing);

  [[nodiscard]] const Instruction& operator[](std::size_t step) const { return listing_[step]; }
  [[nodiscard]] std::size_t size() const { return listing_.size(); }
  [[nodiscard]] std::optional<std::size_t> step_at(Address address) const;
  [[nodiscard]] const std::vector<std::size_t>& successors(std::size_t step) const { return next_[step]; }

  // For each step, whether a thread can get from it to one of the goals within its own function. A way may start at an
  // obstacle, but not go through one.
  [[nodiscard]] std::vector<bool> leads_to(const Steps& goals, const Steps& obstacles) const;

  // The loops around a step, innermost first.
  [[nodiscard]] std::vector<Steps> loops_around(std::size_t step) const;
  // The steps of a loop that can leave it.
  [[nodiscard]] Steps exits_of(const Steps& loop) const;
  // Whether a thread can stay in a loop without ever passing one of these steps.
  [[nodiscard]] bool can_go_round(const Steps& loop, const Steps& avoiding) const;
  // The steps of a loop whose result may be what a register holds just before `step`.
  [[nodiscard]] Steps writers(const Steps& loop, std::size_t step, Register of) const;
  // The steps of a loop whose results these depend on, back as far as the probes.
  [[nodiscard]] Steps slice(const Steps& loop, const Steps& users) const;
  // Whether an operand of `step` has the same value in every pass through the loop.
  [[nodiscard]] bool is_invariant(const Steps& loop, std::size_t step, const Operand& operand) const;

 private:
  using Edges = std::vector<std::vector<std::size_t>>;

  void connect(std::size_t from, std::size_t to);
  void connect_cases();
  void connect_returns();
  void spread_lines();
  // Leaves out what lies behind the steps that have been searched before.
  Steps writers(const Steps& loop, std::size_t step, Register of, std::vector<bool>& searched) const;
  [[nodiscard]] bool is_invariant(const Steps& loop, std::size_t step, const Operand& operand,
                                  std::map<std::size_t, bool>& known) const;

  Listing listing_;
  Edges next_, previous_;
};

// Reads memory that another thread may be changing, or asks the hardware for something that it may refuse.
bool is_probe(const Instruction& instruction);

}  // namespace warpdog::sass
