#include "instrumentation/sass/places.hpp"

#include "instrumentation/sass/operations.hpp"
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

Comparison mirrored(Comparison how) {
  switch (how) {
    case Comparison::below: return Comparison::above;
    case Comparison::at_most: return Comparison::at_least;
    case Comparison::above: return Comparison::below;
    case Comparison::at_least: return Comparison::at_most;
    default: return how;
  }
}

Comparison opposite(Comparison how) {
  switch (how) {
    case Comparison::equal: return Comparison::not_equal;
    case Comparison::not_equal: return Comparison::equal;
    case Comparison::below: return Comparison::at_least;
    case Comparison::at_most: return Comparison::above;
    case Comparison::above: return Comparison::at_most;
    case Comparison::at_least: break;
  }
  return Comparison::below;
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

  // The steps that its end depends on.
  [[nodiscard]] Steps causes_of_end() const { return flow_.slice(steps_, exits_); }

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
      std::vector<std::pair<Poll, const Instruction*>> polls;
      for (const std::size_t branch : branches)
        if (const auto poll = poll_behind(branch, here, has_inner_loop)) polls.emplace_back(*poll, &flow_[branch]);
      if (!polls.empty()) return chief_of(polls);
      branches = steps_;
      std::erase_if(branches, [&](std::size_t step) { return !flow_[step].is({"BRA"}); });
    }
    return std::nullopt;
  }

 private:
  // A flag that calls the wait off is looked at only now and then, and the word that is awaited in every pass.
  [[nodiscard]] bool is_seldom(const Instruction& probe) const {
    constexpr std::size_t longest_poll = 512;
    return steps_.size() <= longest_poll && flow_.can_go_round(steps_, {flow_.step_at(probe.address).value_or(0)});
  }

  // Of the polls that a loop's exits go by.
  [[nodiscard]] std::pair<Poll, const Instruction*> chief_of(
      const std::vector<std::pair<Poll, const Instruction*>>& polls) const {
    const auto steady = polls.size() == 1 ? polls.begin() : std::ranges::find_if(polls, [&](const auto& each) {
      return !is_seldom(*each.first.probe);
    });
    auto [chief, test] = steady != polls.end() ? *steady : polls.front();
    for (const auto& [other, its_test] : polls) {
      const Operand *own = chief.probe->memory(), *its = other.probe->memory();
      // Which of two tests of one word is the hoped-for one, the code does not say.
      if (its_test != test && other.probe == chief.probe && !chief.swapped) chief.ends_when.reset();
      chief.has_other_words |= own != nullptr && its != nullptr && own->text != its->text;
    }
    return {chief, test};
  }

  [[nodiscard]] std::optional<Poll> poll_behind(std::size_t branch, std::size_t here, bool has_inner_loop) const {
    const Steps inputs = flow_.slice(steps_, {branch});
    std::vector<std::size_t> probes(inputs.begin(), inputs.end());
    std::erase_if(probes, [&](std::size_t step) { return !is_probe(flow_[step]); });
    if (probes.size() > 1)
      std::stable_partition(probes.begin(), probes.end(), [&](std::size_t step) { return !is_seldom(flow_[step]); });
    for (const std::size_t step : probes) {
      const Instruction& probe = flow_[step];
      // The code does not say whether a load from shared memory is volatile, or just not kept in a register.
      if (probe.is({"LDS"}) && (works() || !flow_.writers(steps_, step, {Register::File::memory}).empty())) continue;
      if (std::ranges::all_of(probe.sources,
                              [&](const Operand& source) { return flow_.is_invariant(steps_, step, source); }))
        return describe(step, branch, inputs, here);
      // It goes over many words, again and again.
      if (has_inner_loop && !works() && !is_atomic(probe)) return Poll{&probe};
    }
    return std::nullopt;
  }

  [[nodiscard]] Poll describe(std::size_t step, std::size_t branch, const Steps& inputs, std::size_t here) const {
    const Instruction& probe = flow_[step];
    Poll poll{&probe};
    if (probe.memory() != nullptr) poll.address = address_at(*probe.memory(), step, here);
    if (probe.is({"SYNCS"})) poll.wanted = if_intact(probe.sources.back(), step, here);
    if (is_atomic(probe)) poll.written = if_intact(probe.sources.back(), step, here);
    if (probe.has("CAS") && probe.sources.size() > 2)
      poll.swapped = if_intact(probe.sources[probe.sources.size() - 2], step, here);
    const auto result = std::ranges::find(probe.results, Register::File::general, &Register::file);
    if (result == probe.results.end()) return poll;
    if (is_loaded(*result, here)) poll.seen = Operand{.registers = {*result}};
    for (const std::size_t user : inputs) {
      const Instruction& compare = flow_[user];
      if (!compare.is({"ISETP"}) || compare.has("EX") || compare.sources.size() < 2) continue;
      for (const std::size_t side : {0U, 1U}) {
        const Operand &own = compare.sources[side], &other = compare.sources[1 - side];
        if (own.registers.size() != 1 || !flow_.is_invariant(steps_, user, other)) continue;
        const Register loaded = own.registers.front();
        if (!(loaded == *result && is_loaded(loaded, user)) && !is_relayed(*result, loaded, user)) continue;
        poll.wanted = if_intact(other, user, here);
        poll.ends_when = ending_of(user, branch);
        if (poll.ends_when && side == 1) poll.ends_when = mirrored(*poll.ends_when);
      }
    }
    if (poll.swapped && poll.ends_when != Comparison::equal)
      std::tie(poll.wanted, poll.ends_when) = std::pair(poll.swapped, Comparison::equal);
    return poll;
  }

  [[nodiscard]] bool is_loaded(Register part, std::size_t user) const {
    const Steps writers = flow_.writers(steps_, user, part);
    return !writers.empty() &&
           std::ranges::all_of(writers, [&](std::size_t writer) { return is_probe(flow_[writer]); });
  }

  // In a poll of a whole block, one thread hands what it has read to the others through shared memory.
  [[nodiscard]] bool is_relayed(Register from, Register to, std::size_t user) const {
    const Steps loads = flow_.writers(steps_, user, to);
    if (loads.size() != 1 || !flow_[*loads.begin()].is({"LDS"})) return false;
    const Steps stores = flow_.writers(steps_, *loads.begin(), {Register::File::memory});
    if (stores.size() != 1 || !flow_[*stores.begin()].is({"STS"})) return false;
    const Steps behind = flow_.slice(steps_, stores);
    return std::ranges::any_of(behind,
                               [&](std::size_t step) {
                                 return is_probe(flow_[step]) && std::ranges::count(flow_[step].results, from) != 0;
                               }) &&
           std::ranges::none_of(behind, [&](std::size_t step) {
             return flow_[step].is({"LOP3", "SHF", "IADD3", "VIADD", "SEL"});
           });
  }

  // How the operands of a comparison stand when the branch leaves the loop, if it goes by that comparison alone.
  [[nodiscard]] std::optional<Comparison> ending_of(std::size_t comparison, std::size_t branch) const {
    const Instruction &test = flow_[comparison], &jump = flow_[branch];
    const auto how = comparison_of(test);
    const std::optional<Operand> flag = jump.sources.empty() ? jump.guard : jump.sources.front();
    if (!how || !flag || flag->registers.empty() || !exits_.contains(branch) || !test.has("AND") ||
        !test.sources.back().registers.empty() ||
        flow_.writers(steps_, branch, flag->registers.front()) != Steps{comparison})
      return std::nullopt;
    const bool stays_if_taken = jump.target && steps_.contains(flow_.step_at(*jump.target).value_or(flow_.size()));
    return stays_if_taken == flag->is_negated ? *how : opposite(*how);
  }

  // What a register holds a copy of, if one move or load of a constant in the loop puts it there.
  [[nodiscard]] std::optional<std::pair<Operand, std::size_t>> copied_into(Register part, std::size_t step) const {
    const Steps writers = flow_.writers(steps_, step, part);
    if (writers.size() != 1) return std::nullopt;
    const Instruction& move = flow_[*writers.begin()];
    const bool multiplies_zero =
        move.is({"IMAD"}) && move.sources.size() == 3 && move.sources[0].text == "RZ" && !move.has("X");
    if (move.sources.empty() || !move.sources.back().is_known ||
        (!multiplies_zero && !move.is({"MOV", "UMOV", "LDC", "ULDC", "LDCU"})))
      return std::nullopt;
    Operand source = move.sources.back();
    if (source.constant) *source.constant += (part.number - move.results.front().number) * Index{sizeof(Index)};
    return std::pair(source, *writers.begin());
  }

  // A loop may load its result over its address, and then copies that afresh in each pass. The upper half of an
  // address is taken to lie beside the lower one.
  [[nodiscard]] std::optional<Operand> address_at(Operand address, std::size_t step, std::size_t here) const {
    constexpr int longest_chain = 3;
    for (int moves = 0; moves < longest_chain && address.registers.size() == 1; ++moves) {
      const auto copy = copied_into(address.registers.front(), step);
      if (!copy || (!copy->first.constant && copy->first.registers.empty())) break;
      std::tie(address.registers, address.constant, step) =
          std::tie(copy->first.registers, copy->first.constant, copy->second);
    }
    return if_intact(address, step, here);
  }

  // The operand of a step, unless its registers are used for something else here.
  [[nodiscard]] std::optional<Operand> if_intact(const Operand& operand, std::size_t step, std::size_t here) const {
    if (const Steps writers = operand.is_address || operand.registers.size() != 1
                                  ? Steps()
                                  : flow_.writers(steps_, step, operand.registers.front());
        writers.size() == 1 && operand.is_known)
      if (const auto number = number_loaded_by(flow_[*writers.begin()])) return Operand{.number = *number};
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
    for (const std::size_t cause : Loop(flow, steps).causes_of_end()) {
      place.in_timed_loop |= reads_a_clock(flow[cause]);
      place.in_probing_loop |= probes_global_memory(flow[cause]);
    }
  }
  return place;
}

}  // namespace warpdog::sass
