// Waits that are settled within a block or its cluster.
#include <boost/container_hash/hash.hpp>

#include "daemon/diagnosis/rules/rules.hpp"

namespace warpdog::rules {
namespace {

using Role = Party::Role;

// The threads of one block that are at one line for one thing.
struct Side {
  ThreadState state;
  std::vector<Waiter> waiters;
  Ranges threads, warps;
};

Ranges whole_warps(const Ranges& warps) {
  Ranges threads;
  for (const Interval& range : warps) threads += Interval(range.lower() * warp_size, range.upper() * warp_size);
  return threads;
}

// None for polls of global memory, which have a rule of their own.
std::optional<WaitKind> kind_of(const ThreadState& state) {
  switch (state.activity) {
    case ThreadActivity::computing: return WaitKind::loop;
    case ThreadActivity::polling_shared: return WaitKind::shared_word;
    case ThreadActivity::watched_wait: return WaitKind::watched_wait;
    case ThreadActivity::mbarrier: return WaitKind::mbarrier;
    case ThreadActivity::setmaxnreg: return WaitKind::setmaxnreg;
    case ThreadActivity::block_barrier:
      return state.address == 0U && !state.wanted ? WaitKind::syncthreads : WaitKind::named_barrier;
    case ThreadActivity::cluster_barrier: return WaitKind::cluster_barrier;
    case ThreadActivity::warp_sync: return WaitKind::warp_sync;
    case ThreadActivity::polling:
    case ThreadActivity::locking: break;
  }
  return std::nullopt;
}

class BlockRule {
 public:
  BlockRule(const SampledLaunch& sampled, std::size_t position)
      : sampled_(sampled), block_(sampled.sample.blocks[position]) {
    const std::vector<Lanes>& groups = block_.groups;
    for (const Lanes& group : groups) live_ += threads_of(group.who);
    exited_ = span(0, sampled.launch.block.size()) - live_;
    const bool barrier_is_open = is_through_barrier(groups);
    for (const Lanes& group : groups) {
      const auto& mbarrier = group.state.mbarrier;
      const bool phase_is_over = mbarrier && group.state.wanted && mbarrier->parity != group.state.wanted;
      add(barrier_is_open || phase_is_over ? ThreadState{ThreadActivity::computing, group.loop_location} : group.state,
          group.who);
    }
  }

  [[nodiscard]] std::vector<Wait> waits() const {
    std::vector<Wait> found;
    const bool split = is_split();
    for (const Side& side : sides_) {
      const auto kind = kind_of(side.state);
      if (!kind) continue;
      Wait& wait = found.emplace_back(sampled_.wait_at(side.state, *kind, side.state.address));
      wait.waiters = side.waiters;
      if (!split) find_parties(side, wait);
    }
    if (split) mark_divergence(found);
    return found;
  }

 private:
  static bool is_same_thing(const ThreadState& a, const ThreadState& b) {
    return a.activity == b.activity && a.address == b.address;
  }

  // Every thread is held by a barrier, and they are not all at the same one. Lanes that wait for their own warps at
  // two lines are at two barriers.
  [[nodiscard]] bool is_split() const {
    const auto is_held = [](const Side& side) { return is_at_a_barrier(side.state.activity); };
    const auto differs = [&](const Side& side) {
      return !is_same_thing(side.state, sides_.front().state) || side.state.activity == ThreadActivity::warp_sync;
    };
    return sides_.size() > 1 && std::ranges::all_of(sides_, is_held) && std::ranges::any_of(sides_, differs);
  }

  // All that the block has left have met at one barrier, so it has let them go.
  static bool is_through_barrier(const std::vector<Lanes>& groups) {
    const ThreadState& first = groups.front().state;
    return first.activity == ThreadActivity::block_barrier && groups.size() * warp_size >= first.wanted.value_or(0) &&
           std::ranges::all_of(groups, [&](const Lanes& group) { return is_same_thing(group.state, first); });
  }

  void add(const ThreadState& state, const Waiter& who) {
    auto side = std::ranges::find_if(sides_, [&](const Side& other) {
      return is_same_thing(other.state, state) && sampled_.site_of(other.state) == sampled_.site_of(state);
    });
    if (side == sides_.end()) side = sides_.insert(side, {state});
    if (state.seen) side->state.seen = state.seen;
    side->waiters.push_back(who);
    side->threads += threads_of(who);
    side->warps += who.warp;
  }

  void add_party(Wait& wait, const Ranges& threads, Role role) const {
    if (!threads.empty())
      wait.parties.push_back({sampled_.index, only(block_.index), role, Party::Acts::by_these_threads, threads});
  }

  void find_parties(const Side& side, Wait& wait) const {
    Ranges warps_here, threads_here;
    for (const Side& other : sides_) {
      if (!is_same_thing(other.state, side.state)) continue;
      warps_here += other.warps;
      threads_here += other.threads;
    }
    const Ranges others = live_ - whole_warps(warps_here);
    switch (side.state.activity) {
      case ThreadActivity::block_barrier:
        return barrier(side, side.state.wanted ? others : live_ - threads_here, count(warps_here) * warp_size, wait);
      case ThreadActivity::mbarrier: return mbarrier(side, others, wait);
      case ThreadActivity::cluster_barrier: return cluster_barrier(others, wait);
      case ThreadActivity::warp_sync:
        return add_party(wait, (live_ & whole_warps(side.warps)) - side.threads, Role::owes);
      case ThreadActivity::setmaxnreg:
        add_party(wait, live_, Role::done);
        wait.miscount = {Miscount::Kind::too_few_registers};
        return;
      case ThreadActivity::polling_shared:
        if (side.state.seen) wait.progress = {Progress::Kind::word_is, *side.state.seen};
        if (const auto holder = sampled_.holder_of(side.state)) return add_party(wait, holder->threads, Role::owes);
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
    wait.progress = {Progress::Kind::threads_wait, arrived, *side.state.wanted};
    wait.miscount = {Miscount::Kind::too_few_threads, *side.state.wanted, count(live_)};
    add_party(wait, exited_,
              others.empty() && arrived + count(exited_) == *side.state.wanted ? Role::owes : Role::done);
  }

  void mbarrier(const Side& side, const Ranges& others, Wait& wait) const {
    const std::optional<Mbarrier>& state = side.state.mbarrier;
    if (state && state->pending == 0) {
      // The copies that were issued have long landed, so the bytes are only to come if a thread has yet to issue more.
      wait.progress = {Progress::Kind::bytes_to_come, state->bytes};
      wait.miscount = {Miscount::Kind::wrong_byte_count};
      add_party(wait, live_, Role::done);
      for (const Side& other : sides_)
        if (!is_at_a_barrier(other.state.activity)) add_party(wait, other.threads & others, Role::may);
      return add_cluster(wait, Role::may);
    }
    // The exited threads are to blame if they make up just what is missing, at one arrival for each or for each warp.
    const bool explained =
        state && others.empty() && !block_.cluster &&
        (count(exited_) == state->pending || count(exited_) == std::size_t{state->pending} * warp_size);
    add_party(wait, exited_, explained ? Role::owes : Role::may);
    add_party(wait, others, Role::may);
    add_cluster(wait, Role::may);
    if (!state) return;
    wait.progress = {Progress::Kind::arrivals_to_come, state->pending, state->expected};
    wait.miscount = {Miscount::Kind::all_arrivers_wait};
  }

  void cluster_barrier(const Ranges& others, Wait& wait) const {
    wait.closed = wait.needs_all = true;
    add_party(wait, others, Role::owes);
    add_cluster(wait, Role::owes);
  }

  // The threads of the cluster's other blocks, but for those that have got to its barrier if that is what is owed.
  void add_cluster(Wait& wait, Role role) const {
    for (std::size_t i = 0; block_.cluster && i < sampled_.sample.blocks.size(); ++i) {
      const BlockSample& other = sampled_.sample.blocks[i];
      if (other.cluster != block_.cluster || other.index == block_.index) continue;
      const Ranges threads = role == Role::owes ? threads_apart_from(other, ThreadActivity::cluster_barrier)
                                                : span(0, sampled_.launch.block.size());
      if (!threads.empty())
        wait.parties.push_back({sampled_.index, only(other.index), role, Party::Acts::by_these_threads, threads});
    }
  }

  // The smallest side has strayed. The wait that names it is the one to look at first, and that is a special barrier
  // if there is one, since a plain __syncthreads() is seldom the mistake.
  void mark_divergence(std::vector<Wait>& waits) const {
    const auto size = [](const Side& side) { return count(side.threads); };
    const Side& fewest = *std::ranges::min_element(sides_, {}, size);
    const Side& root = *std::ranges::min_element(sides_, {}, [&](const Side& side) {
      return std::pair(kind_of(side.state) == WaitKind::syncthreads, size(side));
    });
    add_party(waits[static_cast<std::size_t>(&root - sides_.data())],
              std::ranges::count(sides_, size(fewest), size) == 1 ? fewest.threads : live_, Role::owes);
    std::size_t key = 0;
    for (const Wait& wait : waits) key += boost::hash_value(std::tie(wait.where.site.file, wait.where.site.line));
    for (Wait& wait : waits) wait.divergence = {key};
  }

  const SampledLaunch& sampled_;
  const BlockSample& block_;
  Ranges live_, exited_;
  std::vector<Side> sides_;
};

}  // namespace

std::vector<Wait> waits_within_blocks(const SampledLaunch& sampled) {
  // Blocks that are in the same plight share their waits.
  using Shape = std::tuple<Site, Target, Progress, std::optional<std::uint64_t>, std::vector<std::pair<Role, Ranges>>>;
  std::map<Shape, std::size_t> known;
  std::vector<Wait> waits;
  for (std::size_t position = 0; position < sampled.sample.blocks.size(); ++position) {
    for (Wait& wait : BlockRule(sampled, position).waits()) {
      Shape shape(wait.where.site, wait.target, wait.progress,
                  wait.divergence ? std::optional(wait.divergence->key) : std::nullopt, {});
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

}  // namespace warpdog::rules
