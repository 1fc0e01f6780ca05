// Asynchronous copies that are on their way, and when each lands.
#pragma once

#include <functional>
#include <map>

#include "block.hpp"

namespace warpdog::cpu {

class Copies {
 public:
  // The one that has issued a copy, and those whose shared memory it uses. Any may be null.
  using Blocks = std::array<const Block*, 4>;

  struct Landing {
    Blocks blocks;
    std::function<void()> land;
  };

  explicit Copies(const layout::schedule& plan) : seed_(plan.seed), random_(layout::mix(plan.seed, 1)) {}

  // How long the next copy takes. With a seed, half land at once, and the rest may outlast a lot of work.
  word next_latency() {
    // A change to any of these changes what a schedule means. Only the first copies are slow, or the run would be.
    constexpr word plain_ns = 1000, shortest_ns = 64, slow_lengths = 15, quick_lengths = 6, slow_copies = 4096;
    if (seed_ == 0) return plain_ns;
    const word lengths = ++issued_ <= slow_copies ? slow_lengths : quick_lengths;
    return random_.below(2) == 0 ? 0 : shortest_ns << random_.below(lengths);
  }

  // Those of one time land in the order in which they were added.
  void add(word when, Landing landing) { flying_.emplace_hint(flying_.end(), when, std::move(landing)); }
  [[nodiscard]] bool empty() const { return flying_.empty(); }
  [[nodiscard]] word next_time() const { return flying_.begin()->first; }

  void land_until(word now) {
    while (!empty() && next_time() <= now) flying_.extract(flying_.begin()).mapped().land();
  }

  // Before its shared memory goes.
  void land_all_of(const Block& block) {
    for (auto copy = flying_.begin(); copy != flying_.end();) {
      const auto each = copy++;
      if (std::ranges::count(each->second.blocks, &block) != 0) flying_.extract(each).mapped().land();
    }
  }

 private:
  word seed_, issued_ = 0;
  Random random_;
  std::multimap<word, Landing> flying_;
};

}  // namespace warpdog::cpu
