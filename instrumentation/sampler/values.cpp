#include "instrumentation/sampler/values.hpp"

#include <variant>

#include "instrumentation/dump/threads.hpp"

namespace warpdog::sampler {
namespace {

using dump::Lane;
using dump::Warp;
using sass::read;
using What = Request::What;

constexpr std::size_t many_warps = 1024, many_polling_lanes = 2048;
constexpr api::U32 word_size = sizeof(dump::GlobalWord::value);

bool polls(const dump::Program& program, const Lane& lane) {
  const sass::Place* place = program.place_at(lane.pc);
  return place != nullptr && place->poll;
}

// An instruction, or a loop by its test.
using Whereabouts = std::variant<Address, const sass::Instruction*>;

// The registers of a warp that only computes tell no more than that it moves, so all of its loop counts as one place.
Whereabouts whereabouts_of(const dump::Program& program, const Lane& lane) {
  const sass::Place* place = program.place_at(lane.pc);
  if (place == nullptr || place->loop_test == nullptr || !place->barriers.empty() || place->at->is({"UCGABAR_WAIT"}))
    return lane.pc;
  return place->loop_test;
}

void copy_values(const Lane& from, Lane& to) {
  std::tie(to.registers, to.predicates, to.returns) = std::tie(from.registers, from.predicates, from.returns);
}

class ValueReader {
 public:
  ValueReader(Answers& answers, const std::vector<Wanted>& blocks) : answers_(answers) {
    std::size_t warps = 0, polling_lanes = 0;
    for (const Wanted& wanted : blocks) {
      warps += wanted.warps.size();
      for (const Warp& warp : wanted.block->warps)
        for (const Lane& lane : warp.lanes) polling_lanes += polls(*wanted.program, lane) ? 1 : 0;
    }
    reads_every_warp_ = warps <= many_warps;
    reads_every_poller_ = polling_lanes <= many_polling_lanes;
  }

  void read_registers(const Wanted& wanted) {
    wanted.grid->has_every_poller = reads_every_poller_;
    std::map<Whereabouts, const Warp*> read_at;
    for (std::size_t index = 0; index < wanted.warps.size(); ++index) {
      Warp& warp = wanted.block->warps[index];
      const Lane& first = warp.lanes.front();
      const bool is_together = std::ranges::all_of(warp.lanes, [&](const Lane& lane) { return lane.pc == first.pc; });
      const Warp* model = reads_every_warp_ || !is_together || polls(*wanted.program, first)
                              ? &warp
                              : read_at.try_emplace(whereabouts_of(*wanted.program, first), &warp).first->second;
      if (model == &warp) {
        if (!is_together) read_convergence(warp, wanted.warps[index]);
        read_warp(*wanted.program, warp, wanted.warps[index]);
        continue;
      }
      std::tie(warp.uniform_registers, warp.uniform_predicates) =
          std::tie(model->uniform_registers, model->uniform_predicates);
      for (Lane& lane : warp.lanes) copy_values(model->lanes.front(), lane);
    }
  }

  void read_words(const Wanted& wanted) {
    dump::Grid& grid = *wanted.grid;
    const WarpId any_warp = wanted.warps.front();
    std::set<Address> in_shared;
    for (const Lanes& group : dump::Code(grid, *wanted.program).lanes_of(*wanted.block)) {
      const ThreadState& state = group.state;
      if (!state.address || is_at_a_barrier(state.activity)) continue;
      const Address address = dump::aligned(*state.address);
      if (polls_global_memory(state.activity) && !read_global(grid, address) &&
          !answers_
               .ask({What::generic_memory, any_warp, wanted.block->warps.front().lanes.front().number, word_size,
                     address})
               .empty())
        grid.shared_window = address - address % dump::shared_window_size;
      if (!polls_global_memory(state.activity) || address - grid.shared_window < dump::shared_window_size)
        in_shared.insert(address % dump::shared_window_size);
    }
    if (in_shared.empty() || *in_shared.rbegin() > largest_shared_memory) return;
    Answer shared(*in_shared.rbegin() + word_size);
    for (const Address address : in_shared) {
      const Answer word = answers_.client.ask({What::shared_memory, any_warp, 0, word_size, address});
      if (word.size() != word_size) return;
      std::ranges::copy(word, &shared[address]);
    }
    wanted.block->shared = answers_.kept.emplace_back(std::move(shared));
  }

 private:
  static constexpr Address largest_shared_memory = 1 << 20;

  void read_convergence(Warp& warp, WarpId id) {
    if (const auto convergence = read<api::Convergence>(answers_.ask({What::convergence, id}), 0))
      for (Lane& lane : warp.lanes)
        lane.waits_for_its_warp = dump::waits_for_its_warp(convergence->states[lane.number]);
  }

  void read_warp(const dump::Program& program, Warp& warp, WarpId id) {
    // With setmaxnreg, the warps of one launch differ.
    const auto resources = read<api::WarpResources>(answers_.ask({What::resources, id}), 0);
    if (!resources) return;
    warp.uniform_registers = answers_.ask({What::uniform_registers, id});
    std::map<Address, std::vector<Lane*>> by_place;
    for (Lane& lane : warp.lanes) by_place[program.resting_place(lane.pc)].push_back(&lane);
    for (const auto& [where, lanes] : by_place) {
      const sass::Place* place = program.place_at(lanes.front()->pc);
      const bool has_guard = place != nullptr && !place->barriers.empty() && place->barriers.front()->guard;
      if (has_guard) warp.uniform_predicates = answers_.ask({What::uniform_predicates, id});
      const sass::Bytes returns = answers_.ask({What::returns, id, lanes.front()->number});
      for (std::size_t at = 0; const auto address = read<Address>(returns, at); at += sizeof(Address))
        lanes.front()->returns.push_back(*address);
      const Lane* model = lanes.front();
      for (Lane* lane : lanes) {
        copy_values(*model, *lane);
        // In a poll's loop, what a register holds depends on the very instruction.
        if (lane != lanes.front() && lane != lanes.back() && lane->pc == model->pc &&
            !(reads_every_poller_ && polls(program, *lane)))
          continue;
        lane->registers = answers_.ask({What::registers, id, lane->number, resources->registers});
        if (has_guard) lane->predicates = answers_.ask({What::predicates, id, lane->number});
        model = lane;
      }
    }
  }

  bool read_global(dump::Grid& grid, Address address) {
    if (grid.words.contains(address)) return true;
    const auto value = read<std::uint64_t>(answers_.client.ask({What::global_memory, {}, 0, word_size, address}), 0);
    if (value) grid.words[address] = {*value};
    return value.has_value();
  }

  Answers& answers_;
  bool reads_every_warp_ = false, reads_every_poller_ = false;
};

}  // namespace

void read_values(Answers& answers, const std::vector<Wanted>& blocks) {
  ValueReader reader(answers, blocks);
  for (const Wanted& wanted : blocks) {
    reader.read_registers(wanted);
    reader.read_words(wanted);
  }
}

}  // namespace warpdog::sampler
