#include "instrumentation/sass/call_sites.hpp"

#include "instrumentation/sass/effects.hpp"

namespace warpdog::sass {
namespace {

// Whether the function that is inlined at `calls` is short, synchronises in one line, and touches memory in no other.
bool is_helper(const ControlFlowGraph& flow, std::span<const Site> calls) {
  constexpr std::size_t longest = 4;
  std::set<Site> lines, synchronising, touching;
  for (std::size_t step = 0; step < flow.size(); ++step) {
    const Instruction& instruction = flow[step];
    const std::vector<Site>& frames = instruction.frames;
    if (frames.size() <= calls.size() || !std::equal(calls.rbegin(), calls.rend(), frames.rbegin())) continue;
    const Site& line = frames[frames.size() - calls.size() - 1];
    const auto effect = effect_of(instruction);
    lines.insert(line);
    if (effect && effect->is_ordered) synchronising.insert(line);
    if (effect || instruction.memory() != nullptr) touching.insert(line);
  }
  return lines.size() <= longest && synchronising.size() == 1 && touching.size() == 1;
}

}  // namespace

Site users_call(const ControlFlowGraph& flow, const std::vector<Site>& stack) {
  auto frame = std::ranges::find(stack, users_line(stack).value_or(stack.back()));
  while (frame + 1 != stack.end() && frame[1].file == frame->file && is_helper(flow, {frame + 1, stack.end()})) ++frame;
  return *frame;
}

}  // namespace warpdog::sass
