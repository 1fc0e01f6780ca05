#include "instrumentation/sass/places.hpp"

#include "instrumentation/sass/ways_out.hpp"

namespace warpdog::sass {
namespace {

bool is_atomic(const Instruction& instruction) { return instruction.is({"ATOM", "ATOMG", "ATOMS"}); }

// Whether it changes anything that others could see, apart from what a probe does.
bool is_work(const Instruction& instruction) {
  return instruction.is({"ST", "STG", "RED", "REDG", "UBLKCP", "UTMALDG", "UTMASTG"}) ||
         instruction.opcode.ends_with("MMA") ||
         ((is_atomic(instruction) || instruction.is({"SYNCS"})) && !is_probe(instruction));
}

std::vector<const Instruction*> barriers_before(const ControlFlowGraph& flow, std::size_t step) {
  constexpr std::size_t furthest = 12;
  std::vector<const Instruction*> barriers;
  for (std::size_t back = 1; back <= std::min(step, furthest); ++back) {
    const Instruction& before = flow[step - back];
    const bool blocks = before.is({"BAR"}) && !before.has("ARV");
    if (blocks) barriers.push_back(&before);
    if (blocks ? !before.guard : before.results.empty() || before.memory() != nullptr || before.is({"B2R"})) break;
  }
  return barriers;
}

class Loop {
 public:
  Loop(const ControlFlowGraph& flow, Steps steps)
      : flow_(flow),
        steps_(std::move(steps)),
        exits_(flow.exits_of(steps_)),
        works_(std::ranges::any_of(steps_, [&](std::size_t step) { return is_work(flow[step]); })) {}

  [[nodiscard]] bool works() const { return works_; }

  [[nodiscard]] bool sleeps() const {
    return std::ranges::any_of(steps_, [&](std::size_t step) { return flow_[step].is({"NANOSLEEP"}); });
  }

  [[nodiscard]] const Instruction* test() const { return &flow_[exits_.empty() ? *steps_.rbegin() : *exits_.rbegin()]; }

  template <class Is>
  [[nodiscard]] bool ends_by(Is is) const {
    return std::ranges::any_of(exits_, [&](std::size_t exit) {
      return std::ranges::any_of(slice(exit), [&](std::size_t step) { return is(flow_[step]); });
    });
  }

  void complete(Poll& poll) const {
    poll.is_left_only_by_a_write = is_left_only_by_a_write(flow_, steps_, *poll.probe);
    for (const std::size_t step : works() ? Steps() : steps_)
      poll.scratch.insert(flow_[step].results.begin(), flow_[step].results.end());
  }

  // The poll that this loop is, as seen from a step inside it, and the branch that ends it.
  [[nodiscard]] std::optional<std::pair<Poll, const Instruction*>> as_poll(std::size_t here,
                                                                           bool has_inner_loop) const {
    Steps branches = exits_;
    // Its end may hang on a flag that some other branch sets.
    for (int attempt = 0; attempt < (works() ? 1 : 2); ++attempt) {
      for (const std::size_t branch : branches)
        if (const auto poll = poll_behind(branch, here, has_inner_loop)) return std::pair(*poll, &flow_[branch]);
      branches = steps_;
      std::erase_if(branches, [&](std::size_t step) { return !flow_[step].is({"BRA"}); });
    }
    return std::nullopt;
  }

 private:
  // The steps whose results a branch depends on, back as far as the probes.
  [[nodiscard]] Steps slice(std::size_t branch) const {
    Steps found;
    for (std::vector<std::size_t> open{branch}; !open.empty();) {
      const std::size_t step = open.back();
      open.pop_back();
      const Instruction& instruction = flow_[step];
      std::vector<Register> inputs = instruction.guard ? instruction.guard->registers : std::vector<Register>();
      if (instruction.is({"LDS", "B2R"})) inputs.push_back({Register::File::memory});
      for (const Operand& source : instruction.sources)
        if (!is_probe(instruction)) inputs.insert(inputs.end(), source.registers.begin(), source.registers.end());
      for (const Register input : inputs)
        for (const std::size_t writer : flow_.writers(steps_, step, input))
          if (found.insert(writer).second) open.push_back(writer);
    }
    return found;
  }

  [[nodiscard]] std::optional<Poll> poll_behind(std::size_t branch, std::size_t here, bool has_inner_loop) const {
    const Steps inputs = slice(branch);
    for (const std::size_t step : inputs) {
      const Instruction& probe = flow_[step];
      if (!is_probe(probe)) continue;
      // The code does not say whether a load from shared memory is volatile, or just not kept in a register.
      if (probe.is({"LDS"}) && (works() || !flow_.writers(steps_, step, {Register::File::memory}).empty())) continue;
      if (std::ranges::all_of(probe.sources,
                              [&](const Operand& source) { return flow_.is_invariant(steps_, step, source); }))
        return describe(step, inputs, here);
      // It goes over many words, again and again.
      if (has_inner_loop && !works() && !is_atomic(probe)) return Poll{&probe};
    }
    return std::nullopt;
  }

  [[nodiscard]] Poll describe(std::size_t step, const Steps& inputs, std::size_t here) const {
    const Instruction& probe = flow_[step];
    Poll poll{&probe};
    if (probe.memory() != nullptr) poll.address = if_intact(*probe.memory(), step, here);
    if (probe.is({"SYNCS"})) poll.wanted = if_intact(probe.sources.back(), step, here);
    if (is_atomic(probe)) poll.written = if_intact(probe.sources.back(), step, here);
    const auto result = std::ranges::find(probe.results, Register::File::general, &Register::file);
    if (result == probe.results.end()) return poll;

    const auto is_loaded = [&](std::size_t user) {
      const Steps writers = flow_.writers(steps_, user, *result);
      return !writers.empty() &&
             std::ranges::all_of(writers, [&](std::size_t writer) { return is_probe(flow_[writer]); });
    };
    if (is_loaded(here)) poll.seen = Operand{.registers = {*result}};
    for (const std::size_t user : inputs) {
      const Instruction& compare = flow_[user];
      if (!compare.is({"ISETP"}) || compare.has("EX") || compare.sources.size() < 2 || !is_loaded(user)) continue;
      for (const std::size_t side : {0U, 1U}) {
        const Operand& other = compare.sources[1 - side];
        if (compare.sources[side].registers != std::vector{*result} || !flow_.is_invariant(steps_, user, other))
          continue;
        poll.wanted = if_intact(other, user, here);
        poll.wants_equality = compare.has("EQ") || compare.has("NE");
      }
    }
    return poll;
  }

  // The operand of a step, unless its registers are used for something else here.
  [[nodiscard]] std::optional<Operand> if_intact(const Operand& operand, std::size_t step, std::size_t here) const {
    const bool intact = std::ranges::all_of(operand.registers, [&](Register part) {
      return flow_.writers(steps_, step, part) == flow_.writers(steps_, here, part);
    });
    return intact ? std::optional(operand) : std::nullopt;
  }

  const ControlFlowGraph& flow_;
  Steps steps_, exits_;
  bool works_;
};

}  // namespace

Place place_of(const ControlFlowGraph& flow, std::size_t step) {
  Place place{&flow[step], barriers_before(flow, step)};
  place.awaits_earlier_kernel = flow[step].is({"ACQBULK"}) || (step > 0 && flow[step - 1].is({"ACQBULK"}));
  bool is_inner = true, backs_off = false;
  const std::vector<Steps> loops = flow.loops_around(step);
  const Steps* polling = nullptr;
  for (const Steps& steps : loops) {
    const bool has_barrier =
        !place.barriers.empty() && steps.contains(flow.step_at(place.barriers.front()->address).value_or(step));
    const Loop loop(flow, steps);
    if (is_inner) place.loop_test = loop.test();
    // A loop that does no work may be a poll's back-off.
    if (const auto found = is_inner || backs_off || !loop.works() ? loop.as_poll(step, !is_inner) : std::nullopt) {
      place.loop_test = found->second;
      loop.complete(place.poll.emplace(found->first));
      polling = &steps;
      place.polls_as_a_block =
          has_barrier && is_inner && !loop.works() &&
          flow.loops_around(flow.step_at(place.poll->probe->address).value_or(step)).front().contains(step);
      break;
    }
    if (loop.works()) break;
    backs_off = loop.sleeps();
    is_inner = false;
  }
  for (const Steps& steps : loops) {
    if (&steps == polling) continue;
    const Loop loop(flow, steps);
    place.in_timed_loop |= loop.ends_by(reads_a_clock);
    place.in_probing_loop |= loop.ends_by(probes_global_memory);
  }
  return place;
}

}  // namespace warpdog::sass
