#include "instrumentation/dump/signals.hpp"

#include <deque>

#include "instrumentation/dump/words.hpp"
#include "instrumentation/sass/data_flow.hpp"

namespace warpdog::dump {

using sass::Accesses;
using sass::Path;
using sass::Value;

using Awaited = std::set<std::pair<Channel, Index>>;
// The values of pointers that the code only names, as far as the threads that use them give them away.
using Pointers = std::map<Index, Index>;

struct SignalSearch {
  // What one instruction does, for some of those who run it.
  struct Found {
    Channel channel;
    Addresses words;
    std::optional<Index> value;
    bool is_doubtful = false, is_skipped = false;

    auto operator<=>(const Found&) const = default;
  };

  struct Runners {
    Ranges blocks, threads;
  };

  Awaited awaited;
  Pointers pointers;
  std::map<std::pair<Path, Found>, Runners> runners;
};

namespace {

Awaited awaited_in(const Sample& sample) {
  Awaited awaited;
  for (const BlockSample& block : sample.blocks)
    for (const Lanes& group : block.groups)
      if (const auto channel = channel_of(group.state)) awaited.emplace(*channel, group.state.address.value_or(0));
  return awaited;
}

bool touches(const Awaited& awaited, Channel channel, const Addresses& words) {
  for (auto next = awaited.lower_bound({channel, words.first}); next != awaited.end() && next->first == channel;
       ++next) {
    if (words.has(next->second)) return true;
    if (words.count != Addresses::open && next->second - words.first >= words.stride * (words.count - 1) + words.size)
      break;
  }
  return false;
}

Value constant_of(const Grid& grid, Index bank, Index offset) {
  if (const auto known = bank == 0 ? constant_at(grid, offset) : std::nullopt) return Value::exactly(*known);
  // The other banks belong to the module.
  return Value::named_by({bank, offset, bank == 0 ? grid.id : grid.image.size()});
}

class SignalFinder {
 public:
  explicit SignalFinder(Reading& reading, std::size_t entry)
      : reading_(reading),
        flow_(reading.program.flow),
        all_blocks_(0, reading.grid.blocks.size()),
        all_threads_(0, reading.grid.threads.size()),
        data_(flow_, entry, reading.grid.blocks, reading.grid.threads,
              [&grid = reading.grid](Index bank, Index offset) { return constant_of(grid, bank, offset); }),
        everything_(data_.run(all_blocks_, all_threads_).value_or(Accesses())) {
    index_locations();
  }

  // A thread may be where only a call through a pointer leads.
  [[nodiscard]] bool covers_every_thread() const {
    return !everything_.empty() && std::ranges::all_of(reading_.sample.blocks, [&](const BlockSample& block) {
      return std::ranges::all_of(block.groups, [&](const Lanes& group) {
        const std::vector<std::size_t>& steps = steps_at_.at(group.state.location);
        return !steps.empty() && data_.has_reached(steps.front());
      });
    });
  }

  void learn(Pointers& pointers) {
    std::set<std::size_t> seen;
    for (const BlockSample& block : reading_.sample.blocks) {
      for (const Lanes& group : block.groups) {
        const ThreadState& state = group.state;
        if (!polls_global_memory(state.activity) || !state.address || !seen.insert(state.location).second) continue;
        const Value in_general = probe_at(state.location, everything_);
        if (in_general.pointer == 0) continue;
        const Index thread = first_of(threads_of(group.who));
        const Value own = probe_at(
            state.location, data_.run({block.index, block.index + 1}, {thread, thread + 1}).value_or(Accesses()));
        if (own.count == 1 && own.pointer != 0)
          pointers[own.pointer] = static_cast<Index>(*state.address) - own.first;
        else if (const sass::Variable* variable = variable_at(reading_.program, *state.address))
          pointers[in_general.pointer] = static_cast<Index>(variable->start);
      }
    }
  }

  Signals find(Awaited awaited, const Pointers& pointers) {
    awaited_ = std::move(awaited);
    pointers_ = &pointers;
    describe_code();
    std::shared_ptr<const SignalSearch>& last = reading_.program.last_search;
    if (!last || last->pointers != pointers || !std::ranges::includes(last->awaited, awaited_))
      last = std::make_shared<SignalSearch>(search());
    for (const auto& [key, who] : last->runners) locate(key.first);
    index_locations();
    std::map<Path, std::size_t> approaches;
    for (const auto& [key, who] : last->runners) {
      const auto& [path, found] = key;
      const sass::Effect& effect = data_.effect_at(path.back());
      const auto [approach, is_new] = approaches.try_emplace(path, signals_.approaches.size());
      if (is_new) signals_.approaches.push_back(locations_before(path));
      signals_.all.push_back({found.channel, effect.signal.value_or(Signal::Effect::writes), found.words, found.value,
                              effect.reaches_cluster, locate(path), who.blocks, who.threads, found.is_doubtful,
                              found.is_skipped, approach->second});
    }
    return std::move(signals_);
  }

 private:
  using Found = SignalSearch::Found;
  using Founds = std::map<Path, Found>;
  enum class Cut { threads, blocks, blocks_in_any_branch };

  [[nodiscard]] bool awaits(Channel channel) const {
    return std::ranges::count(awaited_, channel, &Awaited::value_type::first) != 0;
  }

  void index_locations() {
    for (const auto& [place, location] : reading_.code.located()) {
      std::vector<std::size_t>& steps = steps_at_[location] = {};
      if (const auto step = flow_.step_at(place.first)) steps.push_back(*step);
      for (const Address back : place.second)
        if (const auto step = flow_.step_at(back - sass::instruction_size)) steps.push_back(*step);
    }
  }

  // What the poll around a location looks at.
  [[nodiscard]] Value probe_at(std::size_t location, const Accesses& accesses) const {
    const std::vector<std::size_t>& steps = steps_at_.at(location);
    const sass::Place* place = steps.empty() ? nullptr : reading_.program.place_at(flow_[steps.front()].address);
    if (place == nullptr || !place->poll) return {};
    Path path(steps.rbegin(), steps.rend());
    path.back() = flow_.step_at(place->poll->probe->address).value_or(0);
    const auto found = accesses.find(path);
    return found != accesses.end() ? found->second.address : Value{};
  }

  [[nodiscard]] std::optional<Addresses> words_at(Value address, Index size) const {
    const auto pointer = pointers_->find(address.pointer);
    if (address.is_unknown() || (address.pointer != 0 && pointer == pointers_->end())) return std::nullopt;
    if (address.pointer != 0) address.first += pointer->second;
    return address.addresses(size);
  }

  [[nodiscard]] bool is_poll(std::size_t step) const {
    const sass::Place* place = is_probe(flow_[step]) ? reading_.program.place_at(flow_[step].address) : nullptr;
    return place != nullptr && place->poll && place->poll->probe == &flow_[step];
  }

  // An attempt at a lock writes too, but ends nobody's wait. The compiler may put the first one before the loop.
  [[nodiscard]] bool is_attempt(const Path& path) const {
    const sass::Instruction& instruction = flow_[path.back()];
    const auto own = everything_.find(path);
    const auto is_repeated_by = [&](const auto& other) {
      const sass::Instruction& its = flow_[other.first.back()];
      return its.opcode == instruction.opcode && its.modifiers == instruction.modifiers &&
             other.second == own->second && is_poll(other.first.back());
    };
    const bool swaps = is_probe(instruction) && data_.effect_at(path.back()).signal == Signal::Effect::writes;
    return is_poll(path.back()) ||
           (swaps && own != everything_.end() && std::ranges::any_of(everything_, is_repeated_by));
  }

  void describe_code() {
    for (const auto& [path, access] : everything_) {
      const sass::Effect& effect = data_.effect_at(path.back());
      const Channel channel = effect.channel.value_or(Channel::global_word);
      const auto words = words_at(access.address, effect.size);
      if (!words && effect.signal && effect.is_ordered && !is_attempt(path)) signals_.incomplete.insert(channel);
      if (words && !words->is_one() && channel != Channel::global_word) signals_.arrays.emplace(channel, words->first);
    }
    for (std::size_t step = 0; step < flow_.size(); ++step)
      if (flow_[step].is_call() && !flow_[step].target && flow_[step].label.empty() && data_.has_reached(step))
        signals_.incomplete.insert(
            {Channel::global_word, Channel::shared_word, Channel::mbarrier, Channel::block_barrier});
    for (const Address pointer : reading_.sample.arrays)
      if (pointer > ~Index{0}) signals_.arrays.emplace(Channel::global_word, pointer);
    for (const sass::Variable& variable : reading_.program.variables)
      signals_.arrays.emplace(Channel::global_word, variable.start);
    for (const auto& [location, steps] : steps_at_)
      if (const auto words = words_at(probe_at(location, everything_), 1)) signals_.probes[location] = *words;
  }

  // Of a global array, before the next one starts.
  [[nodiscard]] bool has_awaited_word(const Addresses& array) const {
    const auto word = awaited_.lower_bound({Channel::global_word, array.first});
    const auto next = signals_.arrays.upper_bound({Channel::global_word, array.first + array.stride});
    return word != awaited_.end() && word->first == Channel::global_word &&
           (next == signals_.arrays.end() || *word < *next);
  }

  [[nodiscard]] Founds signals_among(const Accesses& accesses, bool only_global) const {
    Founds found;
    for (const auto& [path, access] : accesses) {
      const sass::Effect& effect = data_.effect_at(path.back());
      auto words = effect.signal ? words_at(access.address, effect.size) : std::nullopt;
      if (!words) continue;
      const bool is_doubtful = words->count == Addresses::open && !effect.is_ordered;
      if (is_doubtful && (effect.channel == Channel::shared_word || !has_awaited_word(*words))) continue;
      Channel channel = effect.channel.value_or(Channel::global_word);
      if (channel == Channel::block_barrier && words->is_one()) words->first %= barriers_in_a_block;
      if (!effect.channel && !touches(awaited_, channel, *words)) channel = Channel::shared_word;
      if ((channel == Channel::global_word || !only_global) && touches(awaited_, channel, *words) && !is_attempt(path))
        found.emplace(path, Found{channel, *words,
                                  effect.size == sizeof(Index) && !access.values.empty() ? access.values.front().exact()
                                                                                         : std::nullopt,
                                  is_doubtful});
    }
    return found;
  }

  // Cuts the threads or the blocks into ranges that have the same signals. A range is taken to be alike if it has no
  // more than its two ends have each. Once the time is up, ranges stay whole, which only makes more of them suspects.
  std::vector<std::pair<Interval, Founds>> split(Cut cut) {
    const bool by_block = cut != Cut::threads;
    const Interval all = by_block ? all_blocks_ : all_threads_;
    const auto branches = cut == Cut::blocks_in_any_branch ? sass::Branches::both_ways : sass::Branches::as_decided;
    if (by_block && !awaits(Channel::global_word)) return {};
    constexpr std::size_t most_work = 6'000'000;  // about a third of a second
    constexpr std::size_t most_runs = 20'000;
    const std::size_t limit = data_.work() + most_work;
    std::map<std::pair<Index, Index>, Founds> known;
    const auto signals_of = [&](Index first, Index end) -> const Founds& {
      const auto [entry, is_new] = known.try_emplace({first, end});
      if (!is_new) return entry->second;
      const auto run =
          by_block ? data_.run({first, end}, all_threads_, branches) : data_.run(all_blocks_, {first, end});
      return entry->second = signals_among(run.value_or(everything_), by_block);
    };
    std::vector<std::pair<Interval, Founds>> parts;
    for (std::deque<Interval> open{all}; !open.empty(); open.pop_front()) {
      const Index first = open.front().lower(), end = open.front().upper();
      const Founds& whole = signals_of(first, end);
      if (whole.empty()) continue;
      if (data_.work() > limit || known.size() > most_runs ||
          (whole == signals_of(first, first + 1) && whole == signals_of(end - 1, end))) {
        parts.emplace_back(open.front(), whole);
        continue;
      }
      // Roles begin at multiples of a power of two.
      const Index middle = first + std::bit_floor(end - first - 1);
      open.insert(open.end(), {{first, middle}, {middle, end}});
    }
    return parts;
  }

  // Within a block, signals are told apart by thread. In global memory they are told apart by block.
  SignalSearch search() {
    std::set<Index> in_shared;
    for (const auto& [channel, address] : awaited_)
      if (channel == Channel::shared_word) in_shared.insert(address);
    data_.focus_on(in_shared, everything_);

    SignalSearch result{awaited_, *pointers_};
    const auto add = [&](const Path& path, const Found& found, const Ranges& blocks, const Ranges& threads) {
      SignalSearch::Runners& runners = result.runners[{path, found}];
      runners.blocks += blocks;
      runners.threads += threads;
    };
    std::map<Path, Ranges> threads, blocks;
    for (const auto& [range, found] : split(Cut::threads)) {
      for (const auto& [path, each] : found) {
        threads[path] += range;
        if (each.channel != Channel::global_word) add(path, each, Ranges(all_blocks_), Ranges(range));
      }
    }
    for (const auto& [range, found] : split(Cut::blocks)) {
      for (const auto& [path, each] : found) {
        blocks[path] += range;
        if (threads.contains(path)) add(path, each, Ranges(range), threads[path]);
      }
    }
    for (const auto& [range, found] : split(Cut::blocks_in_any_branch))
      for (const auto& [path, each] : found)
        if (const Ranges skipping = Ranges(range) - blocks[path]; !skipping.empty())
          add(path, {each.channel, each.words, each.value, each.is_doubtful, true}, skipping,
              threads.contains(path) ? threads[path] : Ranges(all_threads_));
    return result;
  }

  [[nodiscard]] bool must_come_first(const Path& other, const Path& signal) const {
    const sass::Effect &its = data_.effect_at(other.back()), &own = data_.effect_at(signal.back());
    if (its.channel != own.channel || !its.signal || everything_.at(other).address != everything_.at(signal).address)
      return false;
    if (own.channel == Channel::block_barrier || own.channel == Channel::cluster_barrier) return true;
    return own.signal == Signal::Effect::brings_bytes ? its.signal == Signal::Effect::arrives
                                                      : its.signal == Signal::Effect::writes && is_attempt(other);
  }

  [[nodiscard]] std::set<std::size_t> locations_before(const Path& path) const {
    sass::Steps obstacles;
    for (const auto& [other, access] : everything_)
      if (everything_.contains(path) && must_come_first(other, path))
        obstacles.insert(std::min(std::ranges::mismatch(other, path).in1, other.end() - 1), other.end());
    const std::vector<bool> leads = flow_.leads_to({path.begin(), path.end()}, obstacles);
    std::set<std::size_t> locations;
    for (const auto& [location, steps] : steps_at_)
      if (std::ranges::any_of(steps, [&](std::size_t step) { return leads[step]; })) locations.insert(location);
    return locations;
  }

  std::size_t locate(const Path& path) {
    std::vector<Address> returns;
    for (auto call = path.rbegin() + 1; call != path.rend(); ++call)
      returns.push_back(flow_[*call].address + sass::instruction_size);
    return reading_.code.locate(flow_[path.back()].address, returns);
  }

  Reading& reading_;
  const sass::ControlFlowGraph& flow_;
  Interval all_blocks_, all_threads_;
  sass::DataFlow data_;
  Accesses everything_;
  std::map<std::size_t, std::vector<std::size_t>> steps_at_;  // by location: its own, then those of its calls
  Awaited awaited_;
  const Pointers* pointers_ = nullptr;
  Signals signals_;
};

}  // namespace

void find_signals(std::vector<Reading>& launches) {
  Awaited global;
  for (const Reading& launch : launches)
    for (const auto& word : awaited_in(launch.sample))
      if (word.first == Channel::global_word) global.insert(word);

  std::map<Reading*, SignalFinder> finders;
  Pointers pointers;
  for (Reading& launch : launches) {
    const auto entry = launch.program.flow.step_at(launch.grid.entry);
    if (!entry || launch.sample.blocks.empty() || (global.empty() && awaited_in(launch.sample).empty())) continue;
    finders.try_emplace(&launch, launch, *entry).first->second.learn(pointers);
  }
  for (auto& [launch, finder] : finders) {
    Awaited awaited = awaited_in(launch->sample);
    awaited.insert(global.begin(), global.end());
    if (finder.covers_every_thread()) launch->sample.signals = finder.find(std::move(awaited), pointers);
  }
}

}  // namespace warpdog::dump
