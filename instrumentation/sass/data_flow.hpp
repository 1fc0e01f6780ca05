// Which signals and probes some threads of a launch can get to, and at which addresses. It runs the kernel over Values
// from its start, takes each branch that they allow, and goes round loops until nothing changes.
#pragma once

#include "instrumentation/sass/control_flow_graph.hpp"
#include "instrumentation/sass/effects.hpp"
#include "instrumentation/sass/operations.hpp"

namespace warpdog::sass {

// The steps of the calls that lead to an instruction, outermost first, and then its own.
using Path = std::vector<std::size_t>;

struct Access {
  Value address;
  std::vector<Value> values;  // that it writes

  bool operator==(const Access&) const = default;
};

using Accesses = std::map<Path, Access>;

enum class Branches {
  as_decided,
  both_ways,  // which shows what threads would do in code that they skip
};

class DataFlow {
 public:
  DataFlow(const ControlFlowGraph& flow, std::size_t entry, Extent grid, Extent block, Decoder::Constants constants);

  // Of all these threads in all these blocks together. Nothing if the code is too tangled to follow.
  std::optional<Accesses> run(Interval blocks, Interval threads, Branches branches = Branches::as_decided);

  // Makes later runs quicker. They leave out the accesses of shared memory that can touch none of these addresses, as a
  // run of everything has shown, and the arithmetic that only those need.
  void focus_on(std::set<Index> shared_addresses, const Accesses& everything);

  // Of a step that `run` has given.
  [[nodiscard]] const Effect& effect_at(std::size_t step) const { return effects_.at(step); }
  // Instructions that have been run so far.
  [[nodiscard]] std::size_t work() const { return work_; }
  // Whether some run has been here.
  [[nodiscard]] bool has_reached(std::size_t step) const { return is_reached_[step]; }

 private:
  class Run;

  struct Step {
    enum class Flow { onward, branch, jump_table, call, unlisted_call, back, end };

    Operation operation;
    Flow flow = Flow::onward;
    std::optional<Term> condition;  // of a branch, besides its guard
    std::size_t target = 0;
    bool is_target = false;
    bool is_needed = true;
    std::optional<Term> address;  // of its effect
    std::vector<Term> values;
  };

  [[nodiscard]] std::map<Index, Value> shared_words_in(const Accesses& accesses) const;

  const ControlFlowGraph& flow_;
  std::size_t entry_;
  Extent grid_, block_;
  std::vector<Step> steps_;
  std::map<std::size_t, Effect> effects_;
  std::size_t slots_ = 0;
  std::vector<Slot> scratch_;  // that a called function need not keep
  std::vector<bool> is_reached_;
  std::size_t work_ = 0;
};

}  // namespace warpdog::sass
