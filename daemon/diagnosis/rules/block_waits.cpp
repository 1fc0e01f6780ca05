// Waits that are settled within a block or its cluster.
#include <boost/container_hash/hash.hpp>

#include "daemon/diagnosis/rules/seen_arrivals.hpp"

namespace warpdog::rules {
namespace {

using Role = Party::Role;

// The threads of one block that are at one line for one thing.
struct Side {
  ThreadState state;
  std::vector<Waiter> waiters;
  Ranges threads, warps;
};

// None for polls of global memory, which have a rule of their own.
std::optional<WaitKind> kind_of(const ThreadState& state) {
  switch (state.activity) {
    case ThreadActivity::computing: return WaitKind::loop;
    case ThreadActivity::polling_shared: return WaitKind::shared_word;
    case ThreadActivity::watched_wait: return WaitKind::watched_wait;
    case ThreadActivity::mbarrier: return WaitKind::mbarrier;
    case ThreadActivity::setmaxnreg: return WaitKind::setmaxnreg;
    case ThreadActivity::block_barrier:
      if (state.has_diverged) return WaitKind::checked_barrier;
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
    live_ = live_threads(block_);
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
      describe(side, wait);
      if (!split && !side.state.has_diverged) find_parties(side, wait);
    }
    if (sides_.front().state.has_diverged)
      mark_held_divergence(found);
    else if (split)
      mark_divergence(found);
    return found;
  }

 private:
  static bool is_same_thing(const ThreadState& a, const ThreadState& b) {
    return a.activity == b.activity && a.address == b.address;
  }

  // Every thread is held by a barrier, and they are not all at the same one. Lanes that wait for their own warps at
  // two lines are at two barriers.
  [[nodiscard]] bool is_split() const {
    // One that has arrived at the cluster's barrier, and waits elsewhere, is not missed there.
    const auto is_held = [](const Side& side) {
      return is_at_a_barrier(side.state.activity) &&
             (!side.state.has_arrived_in_cluster || side.state.activity == ThreadActivity::cluster_barrier);
    };
    const auto differs = [&](const Side& side) {
      return !is_same_thing(side.state, sides_.front().state) || side.state.activity == ThreadActivity::warp_sync;
    };
    const bool knows_who_is_due =
        std::ranges::any_of(block_.arrivals, [](const Arrivals& line) { return !line.due.empty(); });
    return sides_.size() > 1 && !knows_who_is_due && std::ranges::all_of(sides_, is_held) &&
           std::ranges::any_of(sides_, differs);
  }

  // All that the block has left have met at one barrier, so it has let them go.
  static bool is_through_barrier(const std::vector<Lanes>& groups) {
    const ThreadState& first = groups.front().state;
    return first.activity == ThreadActivity::block_barrier && !first.has_diverged &&
           first.seen.value_or(groups.size() * warp_size) >= first.wanted.value_or(0) &&
           std::ranges::all_of(groups, [&](const Lanes& group) { return is_same_thing(group.state, first); });
  }

  void add(const ThreadState& state, const Waiter& who) {
    auto side = std::ranges::find_if(sides_, [&](const Side& other) {
      return is_same_thing(other.state, state) && sampled_.site_of(other.state) == sampled_.site_of(state);
    });
    if (side == sides_.end()) side = sides_.insert(side, {state});
    if (state.seen) side->state.seen = state.seen;
    side->state.may_be_behind &= state.may_be_behind;
    side->waiters.push_back(who);
    side->threads += threads_of(who);
    side->warps += who.warp;
  }

  void add_party(Wait& wait, const Ranges& threads, Role role) const {
    if (!threads.empty())
      wait.parties.push_back({sampled_.index, only(block_.index), role, Party::Acts::by_these_threads, threads});
  }

  // Who could send the signals that end a wait.
  struct Senders {
    Ranges ahead, gone;         // threads of this block that can still get to one, and that have exited
    Ranges all;                 // also those that are past them, or in this wait
    std::vector<Party> remote;  // in the cluster's other blocks
    bool are_known = false;
  };

  [[nodiscard]] Senders senders_of(const Side& side, Wait& wait, bool awaits_bytes = false) const {
    if (!block_.arrivals.empty()) return seen_senders_of(side, wait, awaits_bytes);
    const Sources sources = sampled_.signallers.of(sampled_.index, side.state);
    Senders senders{.are_known = sources.is_complete && !sources.ending.empty()};
    std::vector<DueSignal> of_exited, of_anybody;
    const auto add = [&](std::vector<DueSignal>& signals, const Source& source, Index block, const Ranges& threads) {
      if (!threads.empty()) add_signal(signals, {sampled_.index, source.where(), only(block), threads});
    };
    for (const Source& source : sources.ending) {
      const Signal& signal = *source.signal;
      if ((signal.effect == Signal::Effect::brings_bytes) != awaits_bytes) continue;
      const Ranges ahead = threads_due(source, block_, side.state);
      senders.ahead += ahead;
      senders.all += signal.threads;
      add(wait.signals, source, block_.index, ahead);
      add(of_exited, source, block_.index, signal.threads & exited_);
      add(of_anybody, source, block_.index, signal.threads);
      for (const BlockSample* other : signal.reaches_cluster ? peers() : std::vector<const BlockSample*>()) {
        // A peer's copy into this block comes after its own arrival, wherever it is now.
        const Ranges threads = awaits_bytes
                                   ? signal.threads & threads_apart_from(*other, ThreadActivity::cluster_barrier)
                                   : threads_due(source, *other, side.state);
        add(wait.signals, source, other->index, threads);
        senders.remote.push_back(
            {sampled_.index, only(other->index), Role::may, Party::Acts::by_these_threads, threads});
      }
    }
    std::erase_if(senders.remote, [](const Party& party) { return party.threads.empty(); });
    senders.gone = senders.all & exited_;
    for (const DueSignal& signal : of_exited) add_signal(wait.signals, signal);
    if (wait.signals.empty()) wait.signals = of_anybody;
    wait.resets = sources.resets;
    wait.knows_signallers = senders.are_known;
    return senders;
  }

  [[nodiscard]] Senders seen_senders_of(const Side& side, Wait& wait, bool awaits_bytes) const {
    const SeenArrivals seen = seen_arrivals(sampled_, block_, side.state, awaits_bytes);
    Senders senders{.all = seen.arrivers, .are_known = !seen.due.empty()};
    for (const auto& [block, threads] : seen.due) {
      if (block != block_.index) {
        senders.remote.push_back({sampled_.index, only(block), Role::may, Party::Acts::by_these_threads, threads});
      } else {
        senders.gone = threads & exited_;
        senders.ahead = threads - exited_ - threads_with(side);
      }
    }
    wait.signals = seen.signals;
    return senders;
  }

  [[nodiscard]] Ranges threads_with(const Side& side) const {
    Ranges threads;
    for (const Side& other : sides_)
      if (is_same_thing(other.state, side.state)) threads += other.threads;
    return threads;
  }

  [[nodiscard]] std::size_t arrived_at_barrier(const Side& side) const {
    return side.state.seen.value_or(count(warps_with(side)) * warp_size);
  }

  [[nodiscard]] std::vector<const BlockSample*> peers() const {
    std::vector<const BlockSample*> found;
    for (std::size_t i = 0; block_.cluster && i < sampled_.sample.blocks.size(); ++i)
      if (const BlockSample& other = sampled_.sample.blocks[i]; other.cluster == block_.cluster && &other != &block_)
        found.push_back(&other);
    return found;
  }

  [[nodiscard]] Ranges warps_with(const Side& side) const {
    Ranges warps;
    for (const Side& other : sides_)
      if (is_same_thing(other.state, side.state)) warps += other.warps;
    return warps;
  }

  void describe(const Side& side, Wait& wait) const {
    const ThreadState& state = side.state;
    wait.history = history_of_arrivals(sampled_.sample, block_, state);
    if (state.activity == ThreadActivity::warp_sync) wait.awaited.mask = state.wanted;
    if (wait.target.kind == WaitKind::named_barrier && state.wanted)
      wait.awaited = {.seen = arrived_at_barrier(side), .wanted = state.wanted};
    if (state.activity != ThreadActivity::mbarrier) return;
    wait.awaited = {.memory = Memory::shared, .phase = state.wanted};
    if (!state.mbarrier) return;
    wait.awaited.seen = state.mbarrier->expected - std::min(state.mbarrier->pending, state.mbarrier->expected);
    wait.awaited.wanted = state.mbarrier->expected;
  }

  void find_parties(const Side& side, Wait& wait) const {
    // On a GPU, the other lanes of a waiting warp may only be following it.
    const bool knows_lanes = !samples_a_gpu(sampled_.graph.view_of(sampled_.index).evidence);
    const Ranges elsewhere = live_ - threads_with(side);
    const Ranges others =
        knows_lanes && !polls_a_word(side.state.activity) ? elsewhere : live_ - threads_in(warps_with(side));
    switch (side.state.activity) {
      case ThreadActivity::block_barrier:
        return barrier(side, side.state.wanted ? others : elsewhere, arrived_at_barrier(side), wait);
      case ThreadActivity::mbarrier: return mbarrier(side, others, wait);
      case ThreadActivity::cluster_barrier: return cluster_barrier(side, others & yet_to_arrive(block_), wait);
      case ThreadActivity::warp_sync:
        return add_party(wait, (live_ & threads_in(side.warps)) - side.threads, Role::owes);
      case ThreadActivity::setmaxnreg:
        add_party(wait, live_, Role::done);
        wait.miscount = {Miscount::Kind::too_few_registers};
        return;
      case ThreadActivity::polling_shared: return shared_word(side, others, wait);
      default: return;
    }
  }

  void shared_word(const Side& side, const Ranges& others, Wait& wait) const {
    if (wait.awaited.seen) wait.progress = {Progress::Kind::word_is, *wait.awaited.seen};
    if (const auto holder = sampled_.holder_of(side.state)) return add_party(wait, holder->threads, Role::owes);
    Senders senders = senders_of(side, wait);
    if (!senders.are_known) senders = {others, exited_, {}, cluster_parties(Role::may)};
    const bool is_alone = senders.ahead.empty() && senders.remote.empty();
    const bool is_one_warp = boost::icl::interval_count(senders.gone) == 1 && count(senders.gone) <= warp_size;
    add_party(wait, senders.ahead, Role::may);
    add_party(wait, senders.gone,
              is_alone && is_one_warp && wait.resets.empty() ? Role::owes
              : senders.are_known && !is_alone               ? Role::done
                                                             : Role::may);
    std::ranges::copy(senders.remote, std::back_inserter(wait.parties));
  }

  void barrier(const Side& side, const Ranges& others, std::size_t arrived, Wait& wait) const {
    wait.closed = true;
    wait.needs_all = !side.state.wanted;
    if (!side.state.wanted) return add_party(wait, others, Role::owes);
    const Index expected = *side.state.wanted;
    Senders senders = senders_of(side, wait);
    if (!senders.are_known) senders = {others, exited_, live_ + exited_};
    add_party(wait, senders.ahead, Role::may);
    // Who has come before says who is due, but not that nobody else could come.
    if (!block_.arrivals.empty()) add_party(wait, others - senders.ahead, Role::done);
    wait.progress = {Progress::Kind::threads_wait, arrived, expected};
    wait.miscount = {Miscount::Kind::too_few_threads, expected, count(senders.all & live_)};
    // Threads that return by their index never get to the barrier.
    if (arrived + count(exited_) == expected) senders.gone = exited_;
    add_party(wait, senders.gone,
              senders.ahead.empty() && arrived + count(senders.gone) == expected ? Role::owes : Role::done);
  }

  // The copies that were issued have long landed, so the bytes are only to come if a thread has yet to issue more.
  void missing_bytes(const Side& side, const Ranges& others, Index bytes, Wait& wait) const {
    wait.progress = {Progress::Kind::bytes_to_come, bytes};
    wait.miscount = {Miscount::Kind::wrong_byte_count};
    add_party(wait, live_, Role::done);
    Senders senders = senders_of(side, wait, true);
    if (!senders.are_known) {
      senders = {.remote = cluster_parties(Role::may)};
      for (const Side& other : sides_)
        if (!is_at_a_barrier(other.state.activity)) senders.ahead += other.threads & others;
    }
    add_party(wait, senders.ahead, Role::may);
    std::ranges::copy(senders.remote, std::back_inserter(wait.parties));
  }

  // An arrival is made by each thread, or by one of each warp or warp group.
  static bool make_up(std::size_t threads, Index arrivals) {
    constexpr std::size_t warp_group = 4 * warp_size;
    return arrivals != 0 &&
           (threads == arrivals || threads == std::size_t{arrivals} * warp_size || threads == arrivals * warp_group);
  }

  void mbarrier(const Side& side, const Ranges& others, Wait& wait) const {
    const std::optional<Mbarrier>& state = side.state.mbarrier;
    if (state && state->pending == 0) return missing_bytes(side, others, state->bytes, wait);
    Senders senders = senders_of(side, wait);
    const bool are_known = senders.are_known;
    const bool are_seen = !block_.arrivals.empty();
    // Those that may have returned before their arrival.
    const Ranges left = !are_seen ? exited_ : are_known ? senders.gone : exited_ - senders.all;
    if (!are_known) senders = {others, exited_, {}, cluster_parties(Role::may)};
    const bool is_alone = senders.ahead.empty() && senders.remote.empty();
    Role of_exited = are_known && !is_alone ? Role::done : Role::may;
    if (state) {
      const Index arrived = wait.awaited.seen.value_or(0);
      wait.progress = {Progress::Kind::arrivals_to_come, state->pending, state->expected};
      wait.miscount = {Miscount::Kind::all_arrivers_wait};
      // Those who have exited may have sent all that they were meant to.
      if (side.state.may_be_behind && is_alone) {
        wait.awaited.oddity = Awaited::Oddity::lapped;
        wait.signals.clear();
        return add_party(wait, senders.gone, Role::may);
      }
      // Threads that return by their index never get to an arrival.
      if (others.empty() && !block_.cluster && make_up(count(left), state->pending))
        return add_party(wait, left, Role::owes);
      // One thread often makes several arrivals, and a thread that runs may be about to.
      const bool may_repeat =
          count(senders.all) == 1
              ? !(senders.ahead + senders.gone).empty()
              : boost::icl::intersects(senders.ahead, live_ - threads_apart_from(block_, ThreadActivity::computing));
      if (are_known && !are_seen && senders.remote.empty() && !may_repeat && make_up(count(senders.all), arrived) &&
          !make_up(count(senders.all), state->expected)) {
        wait.miscount = {Miscount::Kind::too_few_arrivers, state->expected, arrived};
        return add_party(wait, senders.all, Role::done);
      }
      // The exited threads are to blame if they make up just what is missing, or if nobody else was to arrive.
      if (are_known &&
          (make_up(count(senders.gone), state->pending) || (is_alone && arrived == 0 && senders.gone == senders.all)))
        of_exited = Role::owes;
    }
    add_party(wait, senders.gone, of_exited);
    add_party(wait, senders.ahead, Role::may);
    std::ranges::copy(senders.remote, std::back_inserter(wait.parties));
  }

  void cluster_barrier(const Side& side, const Ranges& others, Wait& wait) const {
    wait.closed = wait.needs_all = true;
    add_party(wait, others, Role::owes);
    std::ranges::copy(cluster_parties(Role::owes), std::back_inserter(wait.parties));
    // It waits for no thread that has exited.
    for (const Source& source : sampled_.signallers.of(sampled_.index, side.state).ending) {
      std::vector<const BlockSample*> blocks = peers();
      blocks.push_back(&block_);
      for (const BlockSample* block : blocks)
        if (const Ranges threads = threads_due(source, *block, side.state); !threads.empty())
          add_signal(wait.signals, {sampled_.index, source.where(), only(block->index), threads});
    }
  }

  static Ranges yet_to_arrive(const BlockSample& block) {
    Ranges threads = threads_apart_from(block, ThreadActivity::cluster_barrier);
    for (const Lanes& group : block.groups)
      if (group.state.has_arrived_in_cluster) threads -= threads_of(group.who);
    return threads;
  }

  // The threads of the cluster's other blocks, but for those that have got to its barrier if that is what is owed.
  [[nodiscard]] std::vector<Party> cluster_parties(Role role) const {
    std::vector<Party> parties;
    for (const BlockSample* other : peers()) {
      const Ranges threads = role == Role::owes ? yet_to_arrive(*other) : span(0, sampled_.launch.block.size());
      if (!threads.empty())
        parties.push_back({sampled_.index, only(other->index), role, Party::Acts::by_these_threads, threads});
    }
    return parties;
  }

  // The smallest side has strayed, if there is one. The wait that names it is the one to look at first, and that is a
  // special barrier if there is one, since a plain __syncthreads() is seldom the mistake.
  void mark_divergence(std::vector<Wait>& waits) const {
    const auto size = [](const Side& side) { return count(side.threads); };
    const Side& fewest = *std::ranges::min_element(sides_, {}, size);
    const Side& root = *std::ranges::min_element(sides_, {}, [&](const Side& side) {
      return std::pair(kind_of(side.state) == WaitKind::syncthreads, size(side));
    });
    const bool is_even = std::ranges::count(sides_, size(fewest), size) > 1;
    add_party(waits[static_cast<std::size_t>(&root - sides_.data())], is_even ? live_ : fewest.threads,
              is_even ? Role::may : Role::owes);
    give_one_key(waits);
  }

  // The hardware would have let them all through, so no side has strayed more than another.
  static void mark_held_divergence(std::vector<Wait>& waits) {
    for (Wait& wait : waits) wait.closed = true;
    give_one_key(waits);
  }

  static void give_one_key(std::vector<Wait>& waits) {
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
      for (const DueSignal& signal : wait.signals) add_signal(same.signals, signal);
      for (std::size_t i = 0; i < wait.parties.size(); ++i) same.parties[i].blocks += wait.parties[i].blocks;
    }
  }
  return waits;
}

}  // namespace warpdog::rules
