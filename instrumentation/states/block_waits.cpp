#include <fmt/core.h>

#include <boost/container_hash/hash.hpp>

#include "instrumentation/states/waits.hpp"

namespace warpdog::states {
namespace {

using Role = Party::Role;

// The threads of one block that are at one line for one thing.
struct Side {
  State state;
  std::vector<Waiter> waiters;
  Ranges threads, warps;
};

// The 64 bits of an mbarrier on sm_90. Its counters hold what is outstanding, negated.
struct Mbarrier {
  explicit Mbarrier(Address word)
      : expected(negated(word >> 1, 20)),
        bytes(negated(word >> 21, 21)),
        pending(negated(word >> 43, 20)),
        phase(word >> 63 != 0) {}

  static Index negated(Address field, int bits) { return static_cast<Index>((0 - field) & ((Address{1} << bits) - 1)); }

  Index expected, bytes, pending;
  bool phase;
};

std::optional<Mbarrier> mbarrier_of(const State& state) {
  return state.mbarrier ? std::optional(Mbarrier(*state.mbarrier)) : std::nullopt;
}

Ranges whole_warps(const Ranges& warps) {
  Ranges threads;
  for (const Interval& range : warps) threads += Interval(range.lower() * warp_size, range.upper() * warp_size);
  return threads;
}

std::string name_of(const State& state) {
  const std::string where = state.address ? fmt::format(" at shared {:#x}", *state.address) : "";
  switch (state.doing) {
    case Doing::watched_wait: return "a wait of warpdog's primitives";
    case Doing::polling_shared:
      if (state.word != nullptr) return "the word at " + state.word->name;
      return "the word" + (state.address ? where : " in shared memory");
    case Doing::mbarrier: return "the mbarrier" + where;
    case Doing::registers: return "setmaxnreg";
    case Doing::block_barrier:
      return state.address == 0U && !state.wanted ? "__syncthreads()"
                                                  : fmt::format("barrier {}", state.address.value_or(0));
    case Doing::cluster_barrier: return "the cluster's barrier";
    case Doing::warp_sync: return "a warp-wide operation";
    default: return "a loop";
  }
}

class BlockReader {
 public:
  BlockReader(const Launch& launch, std::size_t position) : launch_(launch), block_(launch.blocks[position]) {
    const std::vector<Lanes>& groups = block_.groups;
    for (const Lanes& group : groups) live_ += threads_of(group.who);
    exited_ = span(0, launch.kernel.block.size()) - live_;
    const bool barrier_is_open = is_through_barrier(groups);
    for (const Lanes& group : groups) {
      const auto mbarrier = mbarrier_of(group.state);
      const bool phase_is_over = mbarrier && group.state.wanted && mbarrier->phase != (*group.state.wanted >> 31 != 0);
      add(barrier_is_open || phase_is_over ? State{Doing::computing, group.if_running} : group.state, group.who);
    }
  }

  [[nodiscard]] std::vector<Wait> waits() const {
    std::vector<Wait> found;
    const bool all_at_barriers =
        std::ranges::all_of(sides_, [](const Side& side) { return side.state.doing >= Doing::block_barrier; });
    const bool split = all_at_barriers &&
                       std::ranges::any_of(sides_,
                                           [&](const Side& side) {
                                             return !is_same_thing(side.state, sides_.front().state) ||
                                                    side.state.doing == Doing::warp_sync;
                                           }) &&
                       sides_.size() > 1;
    for (const Side& side : sides_) {
      if (side.state.doing == Doing::polling || side.state.doing == Doing::locking) continue;
      Wait& wait = found.emplace_back(
          wait_at(launch_, side.state, side.state.doing == Doing::computing ? Primitive::loop : Primitive::machine_wait,
                  name_of(side.state)));
      wait.waiters = side.waiters;
      if (!split) find_parties(side, wait);
    }
    if (split) mark_divergence(found);
    return found;
  }

 private:
  static bool is_same_thing(const State& a, const State& b) { return a.doing == b.doing && a.address == b.address; }

  // All that the block has left have met at one barrier, so it has let them go.
  static bool is_through_barrier(const std::vector<Lanes>& groups) {
    const State& first = groups.front().state;
    return first.doing == Doing::block_barrier && groups.size() * warp_size >= first.wanted.value_or(0) &&
           std::ranges::all_of(groups, [&](const Lanes& group) { return is_same_thing(group.state, first); });
  }

  void add(const State& state, const Waiter& who) {
    auto side = std::ranges::find_if(sides_, [&](const Side& other) {
      return is_same_thing(other.state, state) && other.state.where->site == state.where->site;
    });
    if (side == sides_.end()) side = sides_.insert(side, {state});
    if (state.seen) side->state.seen = state.seen;
    side->waiters.push_back(who);
    side->threads += threads_of(who);
    side->warps += who.warp;
  }

  void add_party(Wait& wait, const Ranges& threads, Role role) const {
    if (!threads.empty())
      wait.parties.push_back({launch_.number, only(block_.index), role, Party::Acts::by_these_threads, threads});
  }

  void find_parties(const Side& side, Wait& wait) const {
    Ranges warps_here, threads_here;
    for (const Side& other : sides_) {
      if (!is_same_thing(other.state, side.state)) continue;
      warps_here += other.warps;
      threads_here += other.threads;
    }
    const Ranges others = live_ - whole_warps(warps_here);
    switch (side.state.doing) {
      case Doing::block_barrier:
        return barrier(side, side.state.wanted ? others : live_ - threads_here, count(warps_here) * warp_size, wait);
      case Doing::mbarrier: return mbarrier(side, others, wait);
      case Doing::cluster_barrier: return cluster_barrier(others, wait);
      case Doing::warp_sync: return add_party(wait, (live_ & whole_warps(side.warps)) - side.threads, Role::owes);
      case Doing::registers:
        add_party(wait, live_, Role::done);
        wait.miscount = "the block's other warps have not given up as many registers as it asks for";
        return;
      case Doing::polling_shared:
        if (side.state.seen) wait.progress = fmt::format("it is {}", *side.state.seen);
        if (side.state.word != nullptr && side.state.word->holder)
          return add_party(wait, side.state.word->holder->threads, Role::owes);
        add_party(wait, others, Role::may);
        add_party(wait, exited_,
                  others.empty() && boost::icl::interval_count(exited_) == 1 && count(exited_) <= warp_size
                      ? Role::owes
                      : Role::may);
        return add_cluster(wait, Role::may);
      default: return;
    }
  }

  void barrier(const Side& side, const Ranges& others, std::size_t arrived, Wait& wait) const {
    wait.closed = true;
    wait.needs_all = !side.state.wanted;
    add_party(wait, others, wait.needs_all ? Role::owes : Role::may);
    if (!side.state.wanted) return;
    wait.progress = fmt::format("{} of {} threads wait", arrived, *side.state.wanted);
    wait.miscount =
        fmt::format("it expects {} threads, and the block has only {} left", *side.state.wanted, count(live_));
    add_party(wait, exited_,
              others.empty() && arrived + count(exited_) == *side.state.wanted ? Role::owes : Role::done);
  }

  void mbarrier(const Side& side, const Ranges& others, Wait& wait) const {
    const auto state = mbarrier_of(side.state);
    if (state && state->pending == 0) {
      // The copies that were issued have long landed, so the bytes are only to come if a thread has yet to issue more.
      wait.progress = fmt::format("{} bytes outstanding", state->bytes);
      wait.miscount =
          "all arrivals are in, but the copies have brought other than the bytes that it was told to expect";
      add_party(wait, live_, Role::done);
      for (const Side& other : sides_)
        if (other.state.doing < Doing::block_barrier) add_party(wait, other.threads & others, Role::may);
      return add_cluster(wait, Role::may);
    }
    // Each thread arrives, or one for each warp.
    const bool explained =
        state && others.empty() && !block_.cluster &&
        (count(exited_) == state->pending || count(exited_) == std::size_t{state->pending} * warp_size);
    add_party(wait, exited_, explained ? Role::owes : Role::may);
    add_party(wait, others, Role::may);
    add_cluster(wait, Role::may);
    if (!state) return;
    wait.progress = fmt::format("{} of {} arrivals outstanding", state->pending, state->expected);
    wait.miscount = "every thread that could arrive is waiting for it";
  }

  void cluster_barrier(const Ranges& others, Wait& wait) const {
    wait.closed = wait.needs_all = true;
    add_party(wait, others, Role::owes);
    add_cluster(wait, Role::owes);
  }

  // The threads of the cluster's other blocks, but for those that have got to its barrier if that is what is owed.
  void add_cluster(Wait& wait, Role role) const {
    for (std::size_t i = 0; block_.cluster && i < launch_.blocks.size(); ++i) {
      const Block& other = launch_.blocks[i];
      if (other.cluster != block_.cluster || other.index == block_.index) continue;
      const Ranges threads =
          role == Role::owes ? threads_apart_from(other, Doing::cluster_barrier) : span(0, launch_.kernel.block.size());
      if (!threads.empty())
        wait.parties.push_back({launch_.number, only(other.index), role, Party::Acts::by_these_threads, threads});
    }
  }

  // The fewest threads have strayed. The line to look at is rather a special barrier than a __syncthreads().
  void mark_divergence(std::vector<Wait>& waits) const {
    const auto size = [](const Side& side) { return count(side.threads); };
    const Side& fewest = *std::ranges::min_element(sides_, {}, size);
    const Side& root = *std::ranges::min_element(
        sides_, {}, [&](const Side& side) { return std::pair(name_of(side.state) == "__syncthreads()", size(side)); });
    add_party(waits[static_cast<std::size_t>(&root - sides_.data())],
              std::ranges::count(sides_, size(fewest), size) == 1 ? fewest.threads : live_, Role::owes);
    std::size_t key = 0;
    for (const Wait& wait : waits) key += boost::hash_value(std::tie(wait.site.file, wait.site.line));
    for (Wait& wait : waits) {
      wait.divergence = key | 1;
      wait.miscount = "each of these barriers needs threads that are held at another";
    }
  }

  const Launch& launch_;
  const Block& block_;
  Ranges live_, exited_;
  std::vector<Side> sides_;
};

}  // namespace

std::vector<Wait> waits_within_blocks(const Launch& launch) {
  // Blocks that are in the same plight share their waits.
  using Shape = std::tuple<Site, std::string, std::string, std::uint64_t, std::vector<std::pair<Role, Ranges>>>;
  std::map<Shape, std::size_t> known;
  std::vector<Wait> waits;
  for (std::size_t position = 0; position < launch.blocks.size(); ++position) {
    for (Wait& wait : BlockReader(launch, position).waits()) {
      Shape shape(wait.site, wait.name, wait.progress, wait.divergence, {});
      for (const Party& party : wait.parties) std::get<4>(shape).emplace_back(party.role, party.threads);
      const auto [entry, is_new] = known.try_emplace(shape, waits.size());
      if (is_new) {
        waits.push_back(std::move(wait));
        continue;
      }
      Wait& same = waits[entry->second];
      same.waiters.insert(same.waiters.end(), wait.waiters.begin(), wait.waiters.end());
      for (std::size_t i = 0; i < wait.parties.size(); ++i) same.parties[i].blocks += wait.parties[i].blocks;
    }
  }
  return waits;
}

}  // namespace warpdog::states
