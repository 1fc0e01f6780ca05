#include "instrumentation/sass/effects.hpp"

#include "instrumentation/sass/control_flow_graph.hpp"

namespace warpdog::sass {
namespace {

using Does = Signal::Effect;

Operand register_after(const Operand& operand) {
  Operand next{.registers = operand.registers};
  for (Register& part : next.registers) ++part.number;
  return next;
}

std::optional<Effect> mbarrier_effect(const Instruction& instruction, const Operand& address) {
  const auto effect = [&](std::optional<Does> does, const Operand& at, bool reaches_cluster) {
    return Effect{.channel = Channel::mbarrier, .signal = does, .address = at, .reaches_cluster = reaches_cluster};
  };
  const bool is_multicast = instruction.has("MULTICAST") || instruction.has("2CTA");
  if (instruction.is({"SYNCS"}) && instruction.has("PHASECHK")) return effect(std::nullopt, address, false);
  // An arrival through a cluster's address gives no result, and so is a reduction.
  if (instruction.is({"SYNCS"}) && instruction.has("ARRIVE"))
    return effect(Does::arrives, address, instruction.has("RED"));
  // The first comes when cp.async has landed, and the second when a Blackwell tensor core is done.
  if (instruction.is({"ARRIVES", "UTCBAR"})) return effect(Does::arrives, address, is_multicast);
  // A copy names its mbarrier in the register after that of its destination.
  const bool copies_to_shared = instruction.is({"UBLKCP", "UBLKRED"}) && instruction.modifiers.starts_with(".S.");
  if (copies_to_shared || instruction.is({"UTMALDG", "STAS", "REDAS"}))
    return effect(Does::brings_bytes, register_after(address),
                  is_multicast || instruction.modifiers.starts_with(".S.S.") || instruction.is({"STAS", "REDAS"}));
  return std::nullopt;
}

std::optional<Effect> word_effect(const Instruction& instruction, const Operand& address) {
  const bool stores = instruction.is({"ST", "STG", "STS"});
  const bool is_atomic = instruction.is({"ATOM", "ATOMG", "ATOMS", "RED", "REDG"});
  if (!stores && !is_atomic && !is_probe(instruction)) return std::nullopt;
  Effect effect{.address = address, .size = instruction.has("128") ? 16U : instruction.has("64") ? 8U : 4U};
  if (instruction.has("U8") || instruction.has("S8")) effect.size = 1;
  if (instruction.has("U16") || instruction.has("S16")) effect.size = 2;
  if (instruction.is({"STS", "ATOMS", "LDS"}))
    effect.channel = Channel::shared_word;
  else if (!instruction.is({"ST", "LD", "ATOM", "RED"}))
    effect.channel = Channel::global_word;
  effect.reaches_cluster = !effect.channel;
  effect.is_ordered = !stores || instruction.has("STRONG") || instruction.has("MMIO");
  const bool only_reads =
      is_atomic && (instruction.has("ADD") || instruction.has("OR")) && instruction.sources.back().text == "RZ";
  if (stores || instruction.has("EXCH") || instruction.has("CAS") || instruction.has("CAST")) {
    effect.signal = Does::writes;
    for (effect.values = {instruction.sources.back()}; effect.values.size() * sizeof(Index) < effect.size;)
      effect.values.push_back(register_after(effect.values.back()));
  } else if (is_atomic && !only_reads) {
    effect.signal = Does::updates;
  }
  return effect;
}

}  // namespace

std::optional<Effect> effect_of(const Instruction& instruction) {
  if (instruction.is({"BAR"}) && !instruction.sources.empty())
    return Effect{Channel::block_barrier, Does::arrives, instruction.sources.front()};
  if (instruction.is({"UCGABAR_ARV"}))
    return Effect{.channel = Channel::cluster_barrier, .signal = Does::arrives, .reaches_cluster = true};
  const Operand* address = instruction.memory();
  if (address == nullptr) return std::nullopt;
  const auto effect = mbarrier_effect(instruction, *address);
  return effect ? effect : word_effect(instruction, *address);
}

}  // namespace warpdog::sass
