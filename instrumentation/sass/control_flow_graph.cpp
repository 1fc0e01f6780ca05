#include "instrumentation/sass/control_flow_graph.hpp"

namespace warpdog::sass {
namespace {

// Visits each step that one or more edges lead to and that is not marked yet, and goes on from it if `visit` says so.
template <class Visit>
void spread(const std::vector<std::vector<std::size_t>>& edges, std::size_t start, std::vector<bool>& marks,
            Visit visit) {
  for (std::vector<std::size_t> open{start}; !open.empty();) {
    const std::size_t from = open.back();
    open.pop_back();
    for (const std::size_t to : edges[from]) {
      if (marks[to]) continue;
      marks[to] = true;
      if (visit(to)) open.push_back(to);
    }
  }
}

// Everything that one or more edges lead to. Only steps that are `passable` are gone on from.
template <class Passable>
Steps reach(const std::vector<std::vector<std::size_t>>& edges, std::size_t start, Passable passable) {
  std::vector<bool> is_reached(edges.size());
  std::vector<std::size_t> reached;
  spread(edges, start, is_reached, [&](std::size_t step) {
    reached.push_back(step);
    return passable(step);
  });
  std::ranges::sort(reached);
  return {reached.begin(), reached.end()};
}

bool goes_on(const Instruction& instruction) {
  if (instruction.guard) return true;
  if (instruction.is({"BRA"})) return !instruction.sources.empty();
  if (instruction.is({"CALL"})) return !instruction.target;
  return !instruction.is({"EXIT", "RET", "JMP", "BRX", "JMX", "BPT", "KILL"});
}

}  // namespace

bool is_probe(const Instruction& instruction) {
  if (instruction.is({"LD", "LDG", "LDGMC"})) return instruction.has("STRONG") || instruction.has("MMIO");
  if (instruction.is({"SYNCS"})) return instruction.has("PHASECHK");
  return instruction.is({"LDS", "ATOM", "ATOMG", "ATOMS", "USETMAXREG"}) && !instruction.results.empty();
}

ControlFlowGraph::ControlFlowGraph(Listing listing)
    : listing_(std::move(listing)), next_(listing_.size()), previous_(listing_.size()) {
  for (std::size_t step = 0; step < listing_.size(); ++step) {
    const Instruction& instruction = listing_[step];
    if (const auto target = instruction.target ? step_at(*instruction.target) : std::nullopt) connect(step, *target);
    if (goes_on(instruction) && step_at(instruction.address + instruction_size)) connect(step, step + 1);
  }
  connect_cases();
  spread_lines();
  connect_returns();
}

// The listing does not show a jump table. Its cases are the code after the jump that nothing earlier leads to.
void ControlFlowGraph::connect_cases() {
  const auto is_jump = [&](std::size_t step) { return listing_[step].is({"BRX", "JMX"}); };
  // A function ends with a branch to itself.
  const auto is_end = [&](std::size_t step) {
    return step == listing_.size() || (listing_[step].target == listing_[step].address && !listing_[step].guard);
  };
  for (std::size_t jump = 0; jump < listing_.size(); ++jump) {
    if (!is_jump(jump)) continue;
    for (std::size_t step = jump + 1; !is_end(step); ++step) {
      if (!goes_on(listing_[step - 1]) && !listing_[step - 1].is({"CALL"})) {
        const Steps before = reach(previous_, step, [&](std::size_t other) { return other >= step; });
        if (before.empty() || *before.begin() >= step) connect(jump, step);
      }
      if (is_jump(step)) break;
    }
  }
}

// An instruction is of the line of the one that leads to it. That is not always the one above it: the assembler moves
// the retries of an mbarrier wait to the function's end, where they often get no line of their own.
void ControlFlowGraph::spread_lines() {
  for (std::size_t step = 0; step < listing_.size(); ++step) {
    if (!listing_[step].frames.empty() || previous_[step].empty()) continue;
    const bool follows = std::ranges::count(previous_[step], step - 1) != 0;
    listing_[step].frames = listing_[follows ? step - 1 : previous_[step].front()].frames;
  }
}

void ControlFlowGraph::connect(std::size_t from, std::size_t to) {
  next_[from].push_back(to);
  previous_[to].push_back(from);
}

// A function's code is in one piece, so its returns are those between its start and the next function's.
void ControlFlowGraph::connect_returns() {
  std::map<Address, Steps> callers;
  for (std::size_t step = 0; step + 1 < listing_.size(); ++step)
    if (const auto& target = listing_[step].target; target && listing_[step].is({"CALL"}))
      callers[*target].insert(step);
  for (std::size_t step = 0; step < listing_.size(); ++step)
    if (const auto after = callers.upper_bound(listing_[step].address);
        listing_[step].is({"RET"}) && after != callers.begin())
      for (const std::size_t call : std::prev(after)->second) connect(step, call + 1);
}

std::optional<std::size_t> ControlFlowGraph::step_at(Address address) const {
  const auto found = std::ranges::lower_bound(listing_, address, {}, &Instruction::address);
  if (found == listing_.end() || found->address != address) return std::nullopt;
  return found - listing_.begin();
}

std::vector<bool> ControlFlowGraph::leads_to(const Steps& goals, const Steps& obstacles) const {
  std::vector<bool> leads(size());
  for (std::vector<std::size_t> open(goals.begin(), goals.end()); !open.empty();) {
    const std::size_t to = open.back();
    open.pop_back();
    const auto come_from = [&](std::size_t from) {
      if (!leads[from] && !obstacles.contains(from)) open.push_back(from);
      leads[from] = true;
    };
    if (to > 0 && listing_[to - 1].is_call()) come_from(to - 1);
    for (const std::size_t from : previous_[to])
      if (!listing_[from].is_call() && !listing_[from].is({"RET"})) come_from(from);
  }
  return leads;
}

// The outermost loop is every step that both reaches this one and is reached from it. Cutting the edges into that
// loop's entries and asking again gives the next loop in.
std::vector<Steps> ControlFlowGraph::loops_around(std::size_t step) const {
  std::vector<Steps> loops;
  for (Steps entries; !entries.contains(step);) {
    const auto inside = [&](std::size_t other) {
      return loops.empty() || (loops.back().contains(other) && !entries.contains(other));
    };
    Steps loop = reach(next_, step, inside);
    if (!loop.contains(step)) break;
    const Steps before = reach(previous_, step, inside);
    std::erase_if(loop, [&](std::size_t other) { return !inside(other) || !before.contains(other); });
    entries.clear();
    for (const std::size_t member : loop)
      if (std::ranges::any_of(previous_[member], [&](std::size_t from) { return !loop.contains(from); }))
        entries.insert(member);
    if (entries.empty()) entries.insert(*loop.begin());
    loops.push_back(std::move(loop));
  }
  std::ranges::reverse(loops);
  return loops;
}

Steps ControlFlowGraph::exits_of(const Steps& loop) const {
  Steps exits;
  for (const std::size_t step : loop)
    if (listing_[step].is({"EXIT"}) ||
        (!listing_[step].is({"RET"}) &&
         std::ranges::any_of(next_[step], [&](std::size_t to) { return !loop.contains(to); })))
      exits.insert(step);
  return exits;
}

bool ControlFlowGraph::can_go_round(const Steps& loop, const Steps& avoiding) const {
  const auto is_open = [&](std::size_t step) { return loop.contains(step) && !avoiding.contains(step); };
  return std::ranges::any_of(
      loop, [&](std::size_t step) { return is_open(step) && reach(next_, step, is_open).contains(step); });
}

Steps ControlFlowGraph::writers(const Steps& loop, std::size_t step, Register of) const {
  std::vector<bool> searched(size());
  return writers(loop, step, of, searched);
}

Steps ControlFlowGraph::writers(const Steps& loop, std::size_t step, Register of, std::vector<bool>& searched) const {
  Steps found;
  spread(previous_, step, searched, [&](std::size_t other) {
    if (!loop.contains(other)) return false;
    if (std::ranges::count(listing_[other].results, of) == 0) return true;
    found.insert(other);
    return listing_[other].guard || of.file == Register::File::memory;
  });
  return found;
}

Steps ControlFlowGraph::slice(const Steps& loop, const Steps& users) const {
  Steps found;
  std::map<Register, std::vector<bool>> searched;
  for (std::vector<std::size_t> open(users.begin(), users.end()); !open.empty();) {
    const std::size_t step = open.back();
    open.pop_back();
    const Instruction& instruction = listing_[step];
    std::vector<Register> inputs = instruction.guard ? instruction.guard->registers : std::vector<Register>();
    if (instruction.is({"LDS", "B2R"})) inputs.push_back({Register::File::memory});
    for (const Operand& source : instruction.sources)
      if (!is_probe(instruction)) inputs.insert(inputs.end(), source.registers.begin(), source.registers.end());
    for (const Register input : inputs)
      for (const std::size_t writer : writers(loop, step, input, searched.try_emplace(input, size()).first->second))
        if (found.insert(writer).second) open.push_back(writer);
  }
  return found;
}

bool ControlFlowGraph::is_invariant(const Steps& loop, std::size_t step, const Operand& operand) const {
  std::map<std::size_t, bool> known;
  return is_invariant(loop, step, operand, known);
}

bool ControlFlowGraph::is_invariant(const Steps& loop, std::size_t step, const Operand& operand,
                                    std::map<std::size_t, bool>& known) const {
  constexpr std::size_t longest_computation = 200;
  for (const Register part : operand.registers) {
    for (const std::size_t writer : writers(loop, step, part)) {
      // A value that is met again on the way depends on itself.
      if (known.try_emplace(writer, false).second && known.size() < longest_computation)
        known[writer] = !is_probe(listing_[writer]) && !listing_[writer].is({"CS2R"}) &&
                        std::ranges::all_of(listing_[writer].sources, [&](const Operand& source) {
                          return is_invariant(loop, writer, source, known);
                        });
      if (!known[writer]) return false;
    }
  }
  return true;
}

}  // namespace warpdog::sass
