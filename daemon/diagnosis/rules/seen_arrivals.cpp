#include "daemon/diagnosis/rules/seen_arrivals.hpp"

namespace warpdog::rules {
namespace {

bool is_awaited_by(const Arrivals& line, const ThreadState& waiter) {
  return line.barrier == waiter.activity && line.address == waiter.address;
}

}  // namespace

SeenArrivals seen_arrivals(const SampledLaunch& sampled, const BlockSample& block, const ThreadState& waiter,
                           bool awaits_bytes) {
  SeenArrivals seen;
  for (const Arrivals& line : block.arrivals) {
    if (!is_awaited_by(line, waiter) || line.brings_bytes != awaits_bytes) continue;
    if (line.from_block == block.index) seen.arrivers += line.threads;
    if (line.due.empty()) continue;
    seen.due[line.from_block] += line.due;
    add_signal(seen.signals, {sampled.index, sampled.sample.locations[line.location], only(line.from_block), line.due});
  }
  return seen;
}

std::vector<PrimitiveEvent> history_of_arrivals(const Sample& sample, const BlockSample& block,
                                                const ThreadState& waiter) {
  using Kind = PrimitiveEvent::Kind;
  std::vector<PrimitiveEvent> history;
  for (const Arrivals& line : block.arrivals) {
    if (!is_awaited_by(line, waiter)) continue;
    const PrimitiveEvent last{line.brings_bytes ? Kind::sent_bytes : Kind::arrived, line.from_block, line.last_thread,
                              line.last_phase, sample.locations[line.location].site};
    // The compiler may have made several copies of a line.
    std::erase_if(history, [&](const PrimitiveEvent& earlier) {
      return earlier.kind == last.kind && earlier.block == last.block && earlier.site == last.site;
    });
    history.push_back(last);
  }
  return history;
}

}  // namespace warpdog::rules
