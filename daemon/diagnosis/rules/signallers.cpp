#include "daemon/diagnosis/rules/signallers.hpp"

namespace warpdog::rules {
namespace {

constexpr Index widest_store = 16;

// An index may be one off, so an array that starts an element later is the same one.
bool is_same_array(const Addresses& words, Index start) {
  return std::min(start - words.first, words.first - start) <= words.stride;
}

std::optional<Index> value_of(const Sample& sample, const ThreadState& state) {
  return state.word && sample.words[*state.word].value ? sample.words[*state.word].value : state.seen;
}

bool is_polled_array(const Sample& sample, const ThreadState& state, const Addresses& array) {
  if (!sample.signals || !sample.signals->probes.contains(state.location)) return false;
  const Addresses& polled = sample.signals->probes.at(state.location);
  return !polled.is_one() && is_same_array(array, polled.first);
}

bool could_end(const Signal& signal, const ThreadState& state, std::optional<Index> now) {
  return !signal.value || would_end_on(state, *signal.value).value_or(signal.value != now);
}

}  // namespace

Signallers::Signallers(const WaitGraph& graph, std::size_t view) {
  for (std::size_t launch = 0; launch < graph.launches.size(); ++launch) {
    const std::shared_ptr<const Sample>& sample = graph.launches[launch].sample;
    if (graph.view_indices[launch] != view || !sample) continue;
    samples_[launch] = sample;
    if (!sample->signals) continue;
    for (const Signal& signal : sample->signals->all) {
      if (signal.words.is_one())
        exact_.emplace(Key(signal.channel, signal.words.first), Source{launch, &signal, sample.get()});
      else
        indexed_.push_back({launch, &signal, sample.get()});
    }
    for (const auto& [channel, start] : sample->signals->arrays)
      if (channel == Channel::global_word) global_arrays_.insert(start);
  }
}

// The length of an array is not known, so it is taken to end where another starts, or something that the code names
// without an index.
std::vector<Source> Signallers::on(std::size_t launch, Channel channel, Index address, std::size_t location) const {
  const std::optional<Signals>& own = samples_.at(launch)->signals;
  const auto acts_on_it = [&](const Source& source) {
    return source.signal->channel == channel && source.signal->words.has(address) &&
           (channel == Channel::global_word || source.launch == launch);
  };
  std::vector<Source> found;
  for (auto entry = exact_.lower_bound({channel, address - std::min(address, widest_store)});
       entry != exact_.end() && entry->first <= Key(channel, address); ++entry)
    if (acts_on_it(entry->second)) found.push_back(entry->second);
  const std::vector<Source> exact = found;

  std::optional<Index> nearest;
  if (const auto after = global_arrays_.upper_bound(address); channel == Channel::global_word) {
    if (after != global_arrays_.begin()) nearest = *std::prev(after);
  } else if (own) {
    for (const auto& [of, start] : own->arrays)
      if (of == channel && start <= address) nearest = start;
  }
  for (const Source& source : indexed_) {
    const Addresses& words = source.signal->words;
    if (!acts_on_it(source) || (nearest > words.first && !is_same_array(words, nearest.value_or(0)))) continue;
    const bool waiter_indexes_it = own && own->probes.contains(location) && !own->probes.at(location).is_one();
    const auto is_unrolled = [&](const Source& other) { return other.where().site == source.where().site; };
    if (words.count != Addresses::open || exact.empty() || waiter_indexes_it || std::ranges::any_of(exact, is_unrolled))
      found.push_back(source);
  }
  return found;
}

Sources Signallers::of(std::size_t launch, const ThreadState& state) const {
  const std::optional<Channel> channel = channel_of(state);
  if (!channel) return {};
  Sources sources{.is_complete = std::ranges::all_of(samples_, [&](const auto& entry) {
                    const std::optional<Signals>& signals = entry.second->signals;
                    return (entry.first != launch && channel != Channel::global_word) ||
                           (signals && !signals->incomplete.contains(*channel));
                  })};
  sources.is_complete &= !state.awaits_other_words;
  const std::optional<Index> now = value_of(*samples_.at(launch), state);
  std::vector<Source> undoing;
  for (const Source& source : on(launch, *channel, static_cast<Index>(state.address.value_or(0)), state.location)) {
    if (source.signal->is_doubtful && !is_polled_array(*samples_.at(launch), state, source.signal->words))
      sources.is_complete = false;
    else if (could_end(*source.signal, state, now))
      (source.signal->is_skipped ? sources.skipped : sources.ending).push_back(source);
    else if (!source.signal->is_skipped && (source.signal->value == now || !now))
      undoing.push_back(source);
  }
  std::set<Site> resets;
  for (const Source& reset : undoing) {
    // A block may give the word its first value before it signals.
    const auto follows_in_its_block = [&](const Source& signal) {
      return signal.launch == reset.launch && !reset.is_ahead_of(signal.signal->location) &&
             (reset.launch != launch || !reset.is_ahead_of(state.location)) &&
             (channel != Channel::global_word ||
              (count(signal.signal->blocks) == 1 && signal.signal->blocks == reset.signal->blocks));
    };
    if (!std::ranges::all_of(sources.ending, follows_in_its_block)) resets.insert(reset.where().site);
  }
  for (const Source& source : sources.ending) resets.erase(source.where().site);
  sources.resets.assign(resets.begin(), resets.end());
  return sources;
}

Ranges threads_due(const Source& source, const BlockSample& block, const ThreadState& waiter) {
  Ranges threads;
  for (const Lanes& group : block.groups) {
    const bool is_in_same_wait =
        group.state.activity == waiter.activity &&
        (group.state.address ? group.state.address == waiter.address
                             : group.state.location == waiter.location || !polls_a_word(waiter.activity));
    if (!is_in_same_wait && source.is_ahead_of(group.state.location)) threads += threads_of(group.who);
  }
  return threads & source.signal->threads;
}

void add_signal(std::vector<DueSignal>& signals, const DueSignal& signal) {
  const auto same = std::ranges::find_if(signals, [&](const DueSignal& other) {
    return other.launch == signal.launch && other.where.site == signal.where.site &&
           (other.threads == signal.threads || other.blocks == signal.blocks);
  });
  if (same == signals.end()) return signals.push_back(signal);
  same->blocks += signal.blocks;
  same->threads += signal.threads;
}

std::shared_ptr<const Sample> with_signallers_apart(const Signallers& signallers, std::size_t launch,
                                                    const std::shared_ptr<const Sample>& sample) {
  std::shared_ptr<Sample> changed;
  for (std::size_t position = 0; sample->signals && position < sample->blocks.size(); ++position) {
    const BlockSample& block = sample->blocks[position];
    for (std::size_t index = 0; index < block.groups.size(); ++index) {
      const Lanes& group = block.groups[index];
      if (group.followers.empty() || !polls_a_word(group.state.activity)) continue;
      const Sources sources = signallers.of(launch, group.state);
      for (const auto& follower : group.followers) {
        Lanes apart{
            {ThreadActivity::warp_sync, follower.first}, group.who, follower.first, group.trace, group.movement};
        apart.who.lanes = follower.second;
        // A word that many blocks signal is awaited from the others.
        const auto is_theirs = [&](const Source& source) {
          const Signal& signal = *source.signal;
          return source.launch == launch && source.is_ahead_of(follower.first) &&
                 contains(signal.blocks, block.index) &&
                 (group.state.activity != ThreadActivity::polling || count(signal.blocks) == 1) &&
                 boost::icl::intersects(signal.threads, threads_of(apart.who));
        };
        if (std::ranges::none_of(sources.ending, is_theirs)) continue;
        if (!changed) changed = std::make_shared<Sample>(*sample);
        changed->blocks[position].groups[index].who.lanes &= ~follower.second;
        changed->blocks[position].groups.push_back(std::move(apart));
      }
    }
  }
  return changed ? changed : sample;
}

}  // namespace warpdog::rules
