// Polls of global memory: whom the addresses and values of the pollers point to.
#include <span>

#include "daemon/diagnosis/rules/global_signals.hpp"

namespace warpdog::rules {
namespace {

using Role = Party::Role;

// The value that most have, of those that have one. A register may be caught before its first load.
template <class Value>
std::optional<std::int64_t> usual(const Pollers& pollers, Value value_of) {
  std::map<std::int64_t, std::size_t> votes;
  for (const Lanes* poller : pollers)
    if (const auto value = value_of(*poller)) ++votes[static_cast<std::int64_t>(*value)];
  if (votes.empty()) return std::nullopt;
  return std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; })->first;
}

// value = first + step * block
struct Progression {
  std::int64_t first = 0, step = 0;

  [[nodiscard]] std::optional<Index> block_with(std::int64_t value, Index blocks) const {
    if (step == 0 || (value - first) % step != 0) return std::nullopt;
    const std::int64_t block = (value - first) / step;
    return block >= 0 && block < blocks ? std::optional(static_cast<Index>(block)) : std::nullopt;
  }
};

// How a value follows from the block's index, if it does in all of two or more blocks.
template <class T>
std::optional<Progression> progression_of(const Pollers& pollers, std::optional<T> ThreadState::*field) {
  // No address is wider, and this keeps the arithmetic on a damaged one from overflowing.
  constexpr Address address_mask = (Address{1} << 57) - 1;
  std::map<Index, std::int64_t> points;
  for (const Lanes* poller : pollers)
    if (const auto value = poller->state.*field)
      points.try_emplace(poller->who.block, static_cast<std::int64_t>(*value & address_mask));
  if (points.size() < 2) return std::nullopt;
  const auto [a, b] = std::pair(*points.begin(), *std::next(points.begin()));
  const std::int64_t step = (b.second - a.second) / (b.first - a.first);
  if (step == 0 || std::abs(step) >= index_limit) return std::nullopt;
  const Progression line{a.second - step * a.first, step};
  const bool fits =
      std::ranges::all_of(points, [&](const auto& point) { return point.second == line.first + step * point.first; });
  return fits ? std::optional(line) : std::nullopt;
}

class PollRule {
 public:
  // `pollers` all poll one word, or are all at one line.
  PollRule(const SampledLaunch& sampled, Pollers pollers, bool one_word, std::vector<Wait>& waits)
      : sampled_(sampled),
        pollers_(std::move(pollers)),
        one_word_(one_word),
        waits_(waits),
        is_lock_(pollers_.front()->state.activity == ThreadActivity::locking),
        seen_(one_word ? usual(pollers_, [](const Lanes& poller) { return poller.state.seen; }) : std::nullopt),
        absent_(span(0, blocks())) {
    for (const Lanes* poller : pollers_) absent_ -= poller->who.block;
  }

  // Each pattern adds its waits and returns true, if it fits.
  void apply() {
    if (as_held_locks()) return;
    if (is_lock_ ? as_signed_lock() : one_word_ && (as_turns() || as_counter())) return;
    if (as_signalled() || (!is_lock_ && (as_words_of_other_kernels() || as_flags()))) return;
    as_anything();
  }

 private:
  [[nodiscard]] Index blocks() const { return sampled_.launch.grid.size(); }
  [[nodiscard]] std::uint64_t seen() const { return static_cast<std::uint64_t>(seen_.value_or(0)); }
  [[nodiscard]] Party party(Ranges who, Role role) const {
    return {sampled_.index, std::move(who), role, Party::Acts::by_any_thread};
  }

  bool as_held_locks() {
    std::map<std::optional<std::size_t>, Pollers> by_lock;
    for (const Lanes* poller : pollers_) {
      if (!sampled_.holder_of(poller->state)) return false;
      by_lock[poller->state.word].push_back(poller);
    }
    is_lock_ = has_known_holder_ = true;
    for (const auto& [lock, pollers] : by_lock)
      add(pollers, {sampled_.holder_of(pollers.front()->state).value_or(Party{})}, {});
    return true;
  }

  // Each block writes its own number into the lock.
  bool as_signed_lock() {
    const auto signature = progression_of(pollers_, &ThreadState::written);
    const auto holder = signature && seen_ ? signature->block_with(*seen_, blocks()) : std::nullopt;
    if (holder) add(pollers_, {party(only(*holder), Role::owes)}, {.kind = Progress::Kind::signed_by, .of = *holder});
    return holder.has_value();
  }

  // Each block waits for a value of its own, and the word says whose turn it is.
  bool as_turns() {
    const auto turns = progression_of(pollers_, &ThreadState::wanted);
    if (!turns || !seen_) return false;
    const auto due = turns->block_with(*seen_, blocks());
    const bool is_past = std::ranges::all_of(pollers_, [&](const Lanes* poller) {
      return poller->state.ends_when == Comparison::equal && poller->state.wanted.value_or(0) <= *seen_;
    });
    if (is_past)
      add(pollers_, {party(span(0, blocks()), Role::done)}, {Progress::Kind::past_every_turn, seen()});
    else if (due && contains(absent_, *due))
      add(pollers_, {party(only(*due), Role::owes)}, {Progress::Kind::turn_of, seen(), *due});
    return is_past || (due && contains(absent_, *due));
  }

  // The word counts arrivals, and just those of the absent blocks are missing.
  bool as_counter() {
    const auto wanted = usual(pollers_, [](const Lanes& poller) { return poller.state.wanted; });
    const auto missing = static_cast<std::int64_t>(count(absent_)), present = blocks() - missing;
    if (pollers_.front()->state.is_grid_sync && missing != 0) return add_arrivals();
    if (!seen_ || missing == 0 || *seen_ == 0 || !do_the_absent_signal()) return false;
    // Without a goal to compare with, arrivals count up from zero, or until the top bit flips.
    const std::int64_t low_bits = *seen_ % index_limit;
    const bool fits =
        wanted ? std::abs(*wanted - *seen_) == missing : low_bits == present || index_limit - low_bits == missing;
    return fits && add_arrivals();
  }

  bool add_arrivals() {
    add(pollers_, {party(absent_, Role::owes)}, {Progress::Kind::arrived, blocks() - count(absent_), blocks()});
    return true;
  }

  // With the signals that blocks skip.
  [[nodiscard]] Sources all_sources(const Pollers& pollers) const {
    Sources sources = sampled_.signallers.of(sampled_.index, typical_of(pollers));
    std::ranges::copy(sources.skipped, std::back_inserter(sources.ending));
    return sources;
  }

  // For all that the code shows.
  [[nodiscard]] bool do_the_absent_signal() const {
    const Sources sources = all_sources(pollers_);
    Ranges signalling;
    for (const Source& source : sources.ending)
      if (source.launch == sampled_.index) signalling += source.signal->blocks;
    return !sources.is_complete || boost::icl::contains(signalling, absent_);
  }

  // The code shows who writes the word, or that nobody does.
  bool as_signalled() {
    const std::vector<PollGroup> groups = groups_among(sampled_, pollers_);
    const auto is_known = [](const PollGroup& group) {
      return group.sources.is_complete || !group.sources.ending.empty();
    };
    if (!std::ranges::all_of(groups, is_known)) return false;
    for (const PollGroup& group : groups) {
      for (Wait& wait : add_bare(group.pollers)) {
        note_overshoot(wait, group.sources);
        if (wait.awaited.oddity == Awaited::Oddity::cached && is_within_blocks(group))
          wait.awaited.oddity = Awaited::Oddity::none;
        wait.parties = parties_to(sampled_, group, wait);
        wait.signals = signals_due(wait, group.sources.ending);
        wait.is_lock = is_lock_ && std::ranges::count(wait.parties, Role::owes, &Party::role) != 0;
        wait.knows_signallers = true;
        if (!is_lock_) wait.resets = group.sources.resets;
        if (wait.awaited.seen && group.is_exact) wait.progress = {Progress::Kind::word_is, *wait.awaited.seen};
      }
    }
    return true;
  }

  // Null unless another kernel has written the word last, while this one ran.
  [[nodiscard]] const LastWrite* foreign_write(const Lanes& poller) const {
    const PolledWord* word = sampled_.word_of(poller.state);
    const LastWrite* write = word != nullptr && word->last_write ? &*word->last_write : nullptr;
    const bool is_foreign = write != nullptr && write->is_recent && write->writer &&
                            sampled_.first_of_view + write->writer->launch != sampled_.index;
    return is_foreign ? write : nullptr;
  }

  // Such a kernel is the one that signals, or it has undone a signal. Either way no block of this one is sure to be at
  // fault, unless some have not even started.
  bool as_words_of_other_kernels() {
    if (!sampled_.launch.not_started.empty()) return false;
    std::vector<Party> parties = {party(absent_, Role::may)};
    std::vector<DueSignal> signals;
    for (const Lanes* poller : pollers_) {
      const LastWrite* write = foreign_write(*poller);
      if (write == nullptr) return false;
      const Party writer = party_of(write->writer.value_or(Actor{}), sampled_.first_of_view, Role::may);
      if (sampled_.graph.launches[writer.launch].relation == Launch::Relation::current)
        add_signal(signals, {writer.launch, {.site = write->site}, writer.blocks, writer.threads});
    }
    for (const DueSignal& signal : signals)
      parties.push_back({signal.launch, signal.blocks, Role::may, Party::Acts::by_these_threads, signal.threads});
    for (Wait& wait : add_bare(pollers_)) {
      wait.parties = parties;
      wait.signals = signals;
      if (seen_) wait.progress = {Progress::Kind::word_is, seen()};
    }
    return true;
  }

  // A block's threads share a cache.
  [[nodiscard]] bool is_within_blocks(const PollGroup& group) const {
    const Ranges own = only(group.pollers.front()->who.block);
    return !group.sources.ending.empty() && std::ranges::all_of(group.sources.ending, [&](const Source& source) {
      return source.launch == sampled_.index && source.signal->blocks == own;
    });
  }

  static void note_overshoot(Wait& wait, const Sources& sources) {
    Awaited& awaited = wait.awaited;
    const auto only_adds = [](const Source& source) { return source.signal->effect == Signal::Effect::updates; };
    // A counter that is to come down to zero has not overshot.
    if (awaited.ends_when == Comparison::equal && awaited.wanted > 0U && awaited.seen > awaited.wanted &&
        awaited.seen < index_limit && !sources.ending.empty() && sources.resets.empty() &&
        std::ranges::all_of(sources.ending, only_adds))
      awaited.oddity = Awaited::Oddity::overshot;
  }

  // The words are an array that the kernel was given, with an entry for each block.
  bool as_flags() {
    const auto line = progression_of(pollers_, &ThreadState::address);
    if (!line && count(absent_) + 1 != blocks()) return false;
    std::map<Index, Pollers> by_owner;
    for (const Lanes* poller : pollers_) {
      const auto owner =
          owner_of(poller->state.address.value_or(0), line ? std::abs(line->step) : std::int64_t{sizeof(Index)});
      // One waiting block shows no pattern, so its word counts as an entry only if that block has not started.
      if (!owner || owner == poller->who.block || (!line && !contains(sampled_.launch.not_started, *owner)))
        return false;
      by_owner[*owner].push_back(poller);
    }
    for (const auto& [owner, pollers] : by_owner)
      add(pollers, {party(only(owner), Role::owes)}, {.kind = Progress::Kind::entry_of, .of = owner});
    return true;
  }

  [[nodiscard]] std::optional<Index> owner_of(Address address, std::int64_t stride) const {
    Address nearest = 0;
    for (const Address array : sampled_.sample.arrays)
      if (array <= address) nearest = std::max(nearest, array);
    const Address entry = (address - nearest) / static_cast<Address>(stride);
    return address != 0 && entry < blocks() ? std::optional(static_cast<Index>(entry)) : std::nullopt;
  }

  void as_anything() {
    // A lock is held by a block that has started.
    const Ranges suspects = is_lock_ ? absent_ - sampled_.launch.not_started : absent_;
    std::vector<Party> parties = {party(suspects, count(suspects) == 1 ? Role::owes : Role::may)};
    std::map<Ranges, Ranges> siblings;
    for (std::size_t i = 0; is_lock_ && suspects.empty() && i < sampled_.sample.blocks.size(); ++i)
      siblings[threads_apart_from(sampled_.sample.blocks[i], ThreadActivity::locking)] +=
          sampled_.sample.blocks[i].index;
    for (const auto& [threads, of_blocks] : siblings)
      if (!threads.empty())
        parties.push_back({sampled_.index, of_blocks, Role::may, Party::Acts::by_these_threads, threads});
    // The host writes pinned memory.
    if (const PolledWord* word = sampled_.word_of(typical_of(pollers_));
        word != nullptr && word->memory == Memory::pinned && !is_lock_)
      parties = {party(suspects, Role::done)};
    add(pollers_, parties, seen_ ? Progress{Progress::Kind::word_is, seen()} : Progress{});
  }

  // One wait for each line, as yet without parties.
  std::span<Wait> add_bare(const Pollers& pollers) {
    const auto address = usual(pollers, [](const Lanes& poller) { return poller.state.address; });
    std::map<Site, Pollers> by_site;
    std::vector<Site> order;
    for (const Lanes* poller : pollers) {
      const Site& site = sampled_.site_of(poller->state);
      if (by_site[site].empty()) order.push_back(site);
      by_site[site].push_back(poller);
    }
    for (const Site& site : order) {
      const ThreadState state = typical_of(by_site[site]);
      const WaitKind kind = is_lock_             ? WaitKind::spin_lock
                            : state.is_grid_sync ? WaitKind::grid_sync
                                                 : WaitKind::global_word;
      Wait& wait = waits_.emplace_back(sampled_.wait_at(state, kind, address));
      for (const Lanes* poller : by_site[site]) wait.waiters.push_back(poller->who);
    }
    return std::span(waits_).last(order.size());
  }

  void add(const Pollers& pollers, const std::vector<Party>& parties, Progress progress) {
    const Sources sources = all_sources(pollers);
    for (Wait& wait : add_bare(pollers)) {
      wait.parties = parties;
      wait.progress = progress;
      wait.is_lock = has_known_holder_;
      wait.signals = signals_due(wait, sources.ending);
      if (progress.kind == Progress::Kind::past_every_turn) wait.awaited.oddity = Awaited::Oddity::overshot;
      if (wait.target.kind == WaitKind::grid_sync) wait.awaited = {};
    }
  }

  const SampledLaunch& sampled_;
  Pollers pollers_;
  bool one_word_;
  std::vector<Wait>& waits_;
  bool is_lock_, has_known_holder_ = false;
  std::optional<std::int64_t> seen_;
  Ranges absent_;
};

}  // namespace

std::vector<Wait> waits_between_blocks(const SampledLaunch& sampled) {
  std::map<Site, Pollers> by_site;
  for (const BlockSample& block : sampled.sample.blocks)
    for (const Lanes& group : block.groups)
      if (polls_global_memory(group.state.activity)) by_site[sampled.site_of(group.state)].push_back(&group);

  // A few words at one line are told apart, unless they follow the block's index. Lines that share a word are joined.
  constexpr std::size_t few = 8;
  std::vector<Wait> waits;
  std::map<Address, Pollers> by_word;
  for (auto& [site, pollers] : by_site) {
    std::set<Address> words;
    for (const Lanes* poller : pollers)
      if (poller->state.address) words.insert(*poller->state.address);
    if (words.empty() || words.size() > few ||
        (pollers.front()->state.activity == ThreadActivity::polling && progression_of(pollers, &ThreadState::address)))
      PollRule(sampled, std::move(pollers), words.empty(), waits).apply();
    else
      for (const Lanes* poller : pollers) by_word[poller->state.address.value_or(*words.begin())].push_back(poller);
  }
  for (auto& [word, pollers] : by_word) PollRule(sampled, std::move(pollers), true, waits).apply();
  return waits;
}

}  // namespace warpdog::rules
