#include <fmt/core.h>

#include "instrumentation/states/waits.hpp"

namespace warpdog::states {
namespace {

using Role = Party::Role;
using Pollers = std::vector<const Lanes*>;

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
struct Line {
  std::int64_t first = 0, step = 0;

  [[nodiscard]] std::optional<Index> block_with(std::int64_t value, Index blocks) const {
    if (step == 0 || (value - first) % step != 0) return std::nullopt;
    const std::int64_t block = (value - first) / step;
    return block >= 0 && block < blocks ? std::optional(static_cast<Index>(block)) : std::nullopt;
  }
};

// How a value follows from the block's index, if it does in all of two or more blocks.
template <class T>
std::optional<Line> line_through(const Pollers& pollers, std::optional<T> State::*field) {
  constexpr Address address_mask = (Address{1} << 57) - 1;
  std::map<Index, std::int64_t> points;
  for (const Lanes* poller : pollers)
    if (const auto value = poller->state.*field)
      points.try_emplace(poller->who.block, static_cast<std::int64_t>(*value & address_mask));
  if (points.size() < 2) return std::nullopt;
  const auto [a, b] = std::pair(*points.begin(), *std::next(points.begin()));
  const std::int64_t step = (b.second - a.second) / (b.first - a.first);
  if (step == 0 || std::abs(step) >= index_limit) return std::nullopt;
  const Line line{a.second - step * a.first, step};
  const bool fits =
      std::ranges::all_of(points, [&](const auto& point) { return point.second == line.first + step * point.first; });
  return fits ? std::optional(line) : std::nullopt;
}

class PollReader {
 public:
  // `pollers` all poll one word, or are all at one line.
  PollReader(const Launch& launch, Pollers pollers, bool one_word, std::vector<Wait>& waits)
      : launch_(launch),
        pollers_(std::move(pollers)),
        one_word_(one_word),
        waits_(waits),
        is_lock_(pollers_.front()->state.doing == Doing::locking),
        seen_(one_word ? usual(pollers_, [](const Lanes& poller) { return poller.state.seen; }) : std::nullopt),
        absent_(span(0, blocks())) {
    for (const Lanes* poller : pollers_) absent_ -= poller->who.block;
  }

  void read() {
    if (!read_held_locks() && !(is_lock_    ? read_signed_lock()
                                : one_word_ ? read_turns() || read_counter() || read_flags()
                                            : read_flags()))
      read_anything();
  }

 private:
  [[nodiscard]] Index blocks() const { return launch_.kernel.grid.size(); }
  [[nodiscard]] Party party(Ranges who, Role role) const {
    return {launch_.number, std::move(who), role, Party::Acts::by_any_thread};
  }

  bool read_held_locks() {
    std::map<const Word*, Pollers> by_lock;
    for (const Lanes* poller : pollers_) {
      if (poller->state.word == nullptr || !poller->state.word->holder) return false;
      by_lock[poller->state.word].push_back(poller);
    }
    is_lock_ = true;
    for (const auto& [lock, pollers] : by_lock)
      add(pollers, {lock->holder.value_or(Party{})}, "", Primitive::spin_lock);
    return true;
  }

  // Each block writes its own number into the lock.
  bool read_signed_lock() {
    const auto signature = line_through(pollers_, &State::written);
    const auto holder = signature && seen_ ? signature->block_with(*seen_, blocks()) : std::nullopt;
    if (holder) add(pollers_, {party(only(*holder), Role::owes)}, fmt::format("block {} has signed it", *holder));
    return holder.has_value();
  }

  // Each block waits for a value of its own, and the word says whose turn it is.
  bool read_turns() {
    const auto turns = line_through(pollers_, &State::wanted);
    if (!turns || !seen_) return false;
    const auto due = turns->block_with(*seen_, blocks());
    const bool is_past = std::ranges::all_of(pollers_, [&](const Lanes* poller) {
      return poller->state.wants_equality && poller->state.wanted.value_or(0) <= *seen_;
    });
    if (is_past)
      add(pollers_, {party(span(0, blocks()), Role::done)},
          fmt::format("it is {}, past the turn of every waiter", *seen_));
    else if (due && contains(absent_, *due))
      add(pollers_, {party(only(*due), Role::owes)}, fmt::format("it is {}, the turn of block {}", *seen_, *due));
    return is_past || (due && contains(absent_, *due));
  }

  // The word counts arrivals, and just those of the absent blocks are missing.
  bool read_counter() {
    const auto wanted = usual(pollers_, [](const Lanes& poller) { return poller.state.wanted; });
    const auto missing = static_cast<std::int64_t>(count(absent_)), present = blocks() - missing;
    if (!seen_ || missing == 0 || *seen_ == 0) return false;
    // Without a goal to compare with, arrivals count up from zero, or until the top bit flips.
    const std::int64_t low_bits = *seen_ % index_limit;
    const bool fits =
        wanted ? std::abs(*wanted - *seen_) == missing : low_bits == present || index_limit - low_bits == missing;
    if (fits) add(pollers_, {party(absent_, Role::owes)}, fmt::format("{} of {} arrived", present, blocks()));
    return fits;
  }

  // The words are an array that the kernel was given, with an entry for each block.
  bool read_flags() {
    const auto line = line_through(pollers_, &State::address);
    if (!line && count(absent_) + 1 != blocks()) return false;
    std::map<Index, Pollers> by_owner;
    for (const Lanes* poller : pollers_) {
      const auto owner = owner_of(poller->state.address.value_or(0), line ? std::abs(line->step) : 4);
      // From one waiter alone, it takes the coincidence that this very block has not started.
      if (!owner || owner == poller->who.block || (!line && !contains(launch_.kernel.not_started, *owner)))
        return false;
      by_owner[*owner].push_back(poller);
    }
    for (const auto& [owner, pollers] : by_owner)
      add(pollers, {party(only(owner), Role::owes)}, fmt::format("the entry of block {}", owner));
    return true;
  }

  [[nodiscard]] std::optional<Index> owner_of(Address address, std::int64_t stride) const {
    Address nearest = 0;
    for (const Address array : launch_.arrays)
      if (array <= address) nearest = std::max(nearest, array);
    const Address entry = (address - nearest) / static_cast<Address>(stride);
    return address != 0 && entry < blocks() ? std::optional(static_cast<Index>(entry)) : std::nullopt;
  }

  void read_anything() {
    // A lock is held by a block that has started.
    const Ranges suspects = is_lock_ ? absent_ - launch_.kernel.not_started : absent_;
    std::vector<Party> parties = {party(suspects, count(suspects) == 1 ? Role::owes : Role::may)};
    std::map<Ranges, Ranges> siblings;
    for (std::size_t i = 0; is_lock_ && suspects.empty() && i < launch_.blocks.size(); ++i)
      siblings[threads_apart_from(launch_.blocks[i], Doing::locking)] += launch_.blocks[i].index;
    for (const auto& [threads, of_blocks] : siblings)
      if (!threads.empty())
        parties.push_back({launch_.number, of_blocks, Role::may, Party::Acts::by_these_threads, threads});
    add(pollers_, parties, seen_ ? fmt::format("it is {}", *seen_) : "");
  }

  void add(const Pollers& pollers, const std::vector<Party>& parties, const std::string& progress,
           Primitive primitive = Primitive::machine_wait) {
    const auto address = usual(pollers, [](const Lanes& poller) { return poller.state.address; });
    const Word* word = pollers.front()->state.word;
    const std::string name = (is_lock_ ? "the spin lock" : "the word") + (word != nullptr ? " at " + word->name
                                                                          : address ? fmt::format(" at {:#x}", *address)
                                                                                    : " in global memory");
    std::map<Site, std::size_t> by_site;
    for (const Lanes* poller : pollers) {
      const auto [entry, is_new] = by_site.try_emplace(poller->state.where->site, waits_.size());
      if (is_new) {
        waits_.push_back(wait_at(launch_, poller->state, primitive, name));
        waits_.back().parties = parties;
        waits_.back().progress = progress;
      }
      waits_[entry->second].waiters.push_back(poller->who);
    }
  }

  const Launch& launch_;
  Pollers pollers_;
  bool one_word_;
  std::vector<Wait>& waits_;
  bool is_lock_;
  std::optional<std::int64_t> seen_;
  Ranges absent_;
};

}  // namespace

std::vector<Wait> waits_between_blocks(const Launch& launch) {
  std::map<Site, Pollers> by_site;
  for (const Block& block : launch.blocks)
    for (const Lanes& group : block.groups)
      if (group.state.doing == Doing::polling || group.state.doing == Doing::locking)
        by_site[group.state.where->site].push_back(&group);

  // A few words at one line are told apart, unless they follow the block's index. Lines that share a word are joined.
  constexpr std::size_t few = 8;
  std::vector<Wait> waits;
  std::map<Address, Pollers> by_word;
  for (auto& [site, pollers] : by_site) {
    std::set<Address> words;
    for (const Lanes* poller : pollers)
      if (poller->state.address) words.insert(*poller->state.address);
    if (words.empty() || words.size() > few ||
        (pollers.front()->state.doing == Doing::polling && line_through(pollers, &State::address)))
      PollReader(launch, std::move(pollers), words.empty(), waits).read();
    else
      for (const Lanes* poller : pollers) by_word[poller->state.address.value_or(*words.begin())].push_back(poller);
  }
  for (auto& [word, pollers] : by_word) PollReader(launch, std::move(pollers), true, waits).read();
  return waits;
}

}  // namespace warpdog::states
