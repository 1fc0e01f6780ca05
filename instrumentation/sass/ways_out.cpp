#include "instrumentation/sass/ways_out.hpp"

namespace warpdog::sass {
namespace {

bool leaves_no_mark(const Instruction& instruction) {
  if (instruction.is({"ATOM", "ATOMG", "ATOMS"}))
    return instruction.has("CAS") || instruction.has("CAST") || instruction.has("EXCH") || instruction.has("OR") ||
           (instruction.has("ADD") && instruction.sources.back().text == "RZ");
  // A jump that cannot be followed may lead anywhere.
  if (instruction.is({"CALL", "RET", "BRX", "JMX"})) return false;
  return is_probe(instruction) || instruction.is({"CCTL"}) ||
         (!instruction.is({"BAR", "SYNCS", "ACQBULK"}) && !instruction.opcode.starts_with("UCGABAR") &&
          (instruction.memory() == nullptr || instruction.is({"LD", "LDG", "LDL"})));
}

class Decisions {
 public:
  Decisions(const ControlFlowGraph& flow, const Steps& loop, const Instruction& probe)
      : flow_(flow), loop_(loop), probe_(probe) {}

  // Whether it gets the same inputs in every pass. If `along_one_path`, they must not depend on the way taken either.
  [[nodiscard]] bool is_steady(std::size_t step, bool along_one_path) const {
    Steps all = sources_of(step);
    all.insert(step);
    return std::ranges::all_of(all, [&](std::size_t source) {
      const Instruction& instruction = flow_[source];
      const bool counts = !instruction.is({"MOV", "SHFL", "R2UR"}) && sources_of(source).contains(source);
      const bool reads_elsewhere = is_probe(instruction)
                                       ? probes_global_memory(instruction) && !is_same_word(source)
                                       : instruction.memory() != nullptr || reads_a_clock(instruction);
      const bool joins_paths = std::ranges::any_of(
          inputs_of(instruction), [&](Register input) { return flow_.writers(loop_, source, input).size() > 1; });
      return !counts && !reads_elsewhere && !(along_one_path && joins_paths);
    });
  }

 private:
  static std::vector<Register> inputs_of(const Instruction& instruction) {
    std::vector<Register> inputs = instruction.guard ? instruction.guard->registers : std::vector<Register>();
    for (const Operand& source : instruction.sources)
      inputs.insert(inputs.end(), source.registers.begin(), source.registers.end());
    return inputs;
  }

  // The steps of the loop that it depends on.
  [[nodiscard]] Steps sources_of(std::size_t step) const {
    Steps found;
    for (std::vector<std::size_t> open{step}; !open.empty();) {
      const std::size_t user = open.back();
      open.pop_back();
      for (const Register input : inputs_of(flow_[user]))
        for (const std::size_t writer : flow_.writers(loop_, user, input))
          if (found.insert(writer).second) open.push_back(writer);
    }
    return found;
  }

  [[nodiscard]] bool is_same_word(std::size_t step) const {
    const Operand *its = flow_[step].memory(), *polled = probe_.memory();
    if (&flow_[step] == &probe_) return true;
    return its != nullptr && polled != nullptr && its->text == polled->text &&
           std::ranges::all_of(its->registers, [&](Register part) { return flow_.writers(loop_, step, part).empty(); });
  }

  const ControlFlowGraph& flow_;
  const Steps& loop_;
  const Instruction& probe_;
};

}  // namespace

bool reads_a_clock(const Instruction& instruction) {
  return std::ranges::any_of(instruction.sources, [](const Operand& source) {
    return source.text.starts_with("SR_CLOCK") || source.text.starts_with("SR_GLOBALTIMER") ||
           source.text.starts_with("SR_PM");
  });
}

bool probes_global_memory(const Instruction& instruction) {
  return is_probe(instruction) && instruction.is({"LD", "LDG", "LDGMC", "ATOM", "ATOMG"});
}

bool is_left_only_by_a_write(const ControlFlowGraph& flow, const Steps& loop, const Instruction& probe) {
  // The work grows with the cube of the length, and polls are short.
  constexpr std::size_t longest_poll = 256;
  if (loop.size() > longest_poll) return false;
  Steps probes, branches, exits = flow.exits_of(loop);
  for (const std::size_t step : loop) {
    if (!leaves_no_mark(flow[step])) return false;
    if (is_probe(flow[step])) probes.insert(step);
    if (flow[step].is({"BPT", "KILL"})) exits.insert(step);
    if (flow[step].is({"BRA", "JMP", "BREAK"})) branches.insert(step);
  }
  const Decisions decisions(flow, loop, probe);
  const auto are_steady = [&](const Steps& steps, bool along_one_path) {
    return std::ranges::all_of(steps, [&](std::size_t step) { return decisions.is_steady(step, along_one_path); });
  };
  if (!are_steady(probes, false) || !are_steady(exits, false)) return false;
  // Then each pass is like the last.
  if (are_steady(branches, false)) return true;
  // A back-off may go by a counter or a clock, as long as that cannot keep the thread from looking, or let it leave.
  return exits.size() == 1 && are_steady(exits, true) && !flow.can_go_round(loop, probes) &&
         !flow.can_go_round(loop, exits);
}

}  // namespace warpdog::sass
