#include "instrumentation/sass/data_flow.hpp"

namespace warpdog::sass {
namespace {

// The x, y and z of some linear indices.
std::array<Value, 3> coordinates(Interval indices, Extent shape, Value::Origin origin) {
  std::array<Value, 3> values;
  Index low = indices.lower(), high = indices.upper() - 1;
  const std::array sides = {shape.x, shape.y, shape.z};
  for (std::size_t axis = 0; axis < sides.size(); ++axis) {
    const Index side = sides[axis];
    values[axis] = low / side == high / side ? Value::from(low % side, high - low + 1) : Value::from(0, side);
    values[axis].origin = origin;
    low /= side;
    high /= side;
  }
  return values;
}

template <class Visit>
void for_each_result(const Operation& operation, Visit visit) {
  if (operation.result) visit(*operation.result);
  if (operation.is_nonzero) visit(*operation.is_nonzero);
  for (const auto& [slot, value] : operation.others) visit(slot);
}

}  // namespace

// The compiler turns a short branch into a row of instructions with one guard. Where that guard may or may not hold,
// each still sees what the ones before it have written.
class GuardedValues {
 public:
  template <class Use>
  void with(const Term& guard, Registers& registers, Use use) {
    const auto exchange = [&] {
      for (Entry& entry : entries_)
        if (entry.guard == guard.slots && entry.change == guard.change) std::swap(entry.value, registers[entry.slot]);
    };
    exchange();
    use();
    exchange();
  }

  void forget(Slot slot) {
    std::erase_if(entries_, [&](const Entry& entry) { return entry.slot == slot || entry.guard == std::vector{slot}; });
  }

  void note(const Term& guard, Slot slot, Value value) { entries_.push_back({guard.slots, guard.change, slot, value}); }

 private:
  struct Entry {
    std::vector<Slot> guard;
    Term::Change change;
    Slot slot;
    Value value;
  };

  std::vector<Entry> entries_;
};

// One call of one function.
class DataFlow::Run {
 public:
  struct Shared {
    DataFlow& code;
    Inputs inputs;
    Branches branches;
    std::size_t work_limit;
    Accesses accesses;
  };

  Run(Shared& shared, Path calls) : shared_(shared), code_(shared.code), calls_(std::move(calls)) {}

  // The registers as it returns, if it can.
  std::optional<Registers> from(std::size_t entry, const Registers& registers) {
    go_to(entry, entry, registers);
    while (!open_.empty() && code_.work_ < shared_.work_limit) {
      const std::size_t start = open_.extract(open_.begin()).value();
      run_block(start, states_[start]);
    }
    return std::move(returned_);
  }

 private:
  using Flow = Step::Flow;

  void go_to(std::size_t from, std::size_t to, const Registers& registers) {
    if (to >= code_.steps_.size()) return;
    const auto [entry, is_new] = states_.try_emplace(to, registers);
    bool has_changed = is_new;
    for (std::size_t slot = 0; !is_new && slot < registers.size(); ++slot) {
      Value& known = entry->second[slot];
      if (known == registers[slot] || known.is_unknown()) continue;
      const Value both = to <= from ? widen(known, registers[slot]) : join(known, registers[slot]);
      has_changed |= both != known;
      known = both;
    }
    if (has_changed) open_.insert(to);
  }

  [[nodiscard]] std::optional<Index> decide(const std::optional<Term>& condition, const Registers& registers) const {
    if (!condition) return 1;
    return shared_.branches == Branches::both_ways ? std::nullopt : condition->in(registers).exact();
  }

  void run_block(std::size_t start, Registers registers) {
    GuardedValues guarded;
    for (std::size_t at = start; at < code_.steps_.size(); ++at) {
      const Step& step = code_.steps_[at];
      if (at != start && step.is_target) return go_to(at - 1, at, registers);
      if (!step.is_needed) continue;
      ++code_.work_;
      code_.is_reached_[at] = true;
      const std::optional<Term>& guard = step.operation.guard;
      const std::optional<Index> holds = step.flow != Flow::onward || step.address ? decide(guard, registers)
                                         : guard                                   ? guard->in(registers).exact()
                                                                                   : 1;
      if (holds == 0U) continue;
      if (step.flow != Flow::onward) {
        if (!leave(at, registers, holds.has_value())) return;
        if (step.flow == Flow::call || step.flow == Flow::unlisted_call) guarded = {};
      } else if (holds || !guard) {
        execute(at, registers);
        for_each_result(step.operation, [&](Slot slot) { guarded.forget(slot); });
      } else {
        execute_perhaps(at, *guard, registers, guarded);
      }
    }
  }

  void execute(std::size_t at, Registers& registers) {
    const Step& step = code_.steps_[at];
    if (step.address) {
      Path path = calls_;
      path.push_back(at);
      Access now{step.address->in(registers)};
      for (const Term& value : step.values) now.values.push_back(value.in(registers));
      Access& known = shared_.accesses.try_emplace(std::move(path), now).first->second;
      known = {join(known.address, now.address), joined(known.values, now.values)};
    }
    step.operation.run(registers, shared_.inputs);
  }

  void execute_perhaps(std::size_t at, const Term& guard, Registers& registers, GuardedValues& guarded) {
    const Operation& operation = code_.steps_[at].operation;
    std::vector<std::array<Value, 2>> results;  // if the guard fails, and if it holds
    for_each_result(operation, [&](Slot slot) { results.push_back({registers[slot]}); });
    guarded.with(guard, registers, [&] {
      execute(at, registers);
      auto result = results.begin();
      for_each_result(operation, [&](Slot slot) { (*result++)[1] = registers[slot]; });
    });
    auto result = results.begin();
    for_each_result(operation, [&](Slot slot) {
      const auto [otherwise, value] = *result++;
      registers[slot] = join(otherwise, value);
      guarded.forget(slot);
      if (guard.slots != std::vector{slot}) guarded.note(guard, slot, value);
    });
  }

  // Follows a step that may go elsewhere. True if the next step may follow too.
  bool leave(std::size_t at, Registers& registers, bool guard_holds) {
    const Step& step = code_.steps_[at];
    const std::optional<Index> is_taken = decide(step.condition, registers);
    if (is_taken == 0U) return true;
    switch (step.flow) {
      case Flow::branch: go_to(at, step.target, registers); break;
      case Flow::jump_table:
        for (const std::size_t to : code_.flow_.successors(at)) go_to(at, to, registers);
        break;
      case Flow::back: returned_ = returned_ ? joined(*returned_, registers) : registers; break;
      case Flow::call:
      case Flow::unlisted_call: return call(at, registers, guard_holds);
      case Flow::onward:
      case Flow::end: break;
    }
    return !guard_holds || !is_taken;
  }

  bool call(std::size_t at, Registers& registers, bool guard_holds) {
    constexpr std::size_t deepest = 6;
    if (code_.steps_[at].flow == Flow::unlisted_call || calls_.size() == deepest) {
      for (const Slot slot : code_.scratch_) registers[slot] = {};
      return true;
    }
    Path path = calls_;
    path.push_back(at);
    const auto after = Run(shared_, path).from(code_.steps_[at].target, registers);
    if (after) registers = guard_holds ? *after : joined(*after, registers);
    return after || !guard_holds;
  }

  static Registers joined(Registers one, const Registers& other) {
    std::ranges::transform(one, other, one.begin(), join);
    return one;
  }

  Shared& shared_;
  DataFlow& code_;
  Path calls_;
  std::map<std::size_t, Registers> states_;  // at the starts of basic blocks
  std::set<std::size_t> open_;
  std::optional<Registers> returned_;
};

DataFlow::DataFlow(const ControlFlowGraph& flow, std::size_t entry, Extent grid, Extent block,
                   Decoder::Constants constants)
    : flow_(flow), entry_(entry), grid_(grid), block_(block), steps_(flow.size()), is_reached_(flow.size()) {
  using Flow = Step::Flow;
  Decoder decoder(std::move(constants));
  for (std::size_t at = 0; at < flow.size(); ++at) {
    const Instruction& instruction = flow[at];
    Step& step = steps_[at];
    step.operation = decoder.decode(instruction);
    if (const auto effect = effect_of(instruction)) {
      step.address = decoder.decode(effect->address);
      for (const Operand& value : effect->values) step.values.push_back(decoder.decode(value));
      effects_.emplace(at, *effect);
    }
    const auto target = instruction.target ? flow.step_at(*instruction.target) : std::nullopt;
    step.target = target.value_or(flow.size());
    if (instruction.is_call())
      step.flow = target ? Flow::call : Flow::unlisted_call;
    else if (instruction.is({"BRA", "JMP", "CALL"}))
      step.flow = Flow::branch;
    else if (instruction.is({"BRX", "JMX"}))
      step.flow = Flow::jump_table;
    else if (instruction.is({"RET", "EXIT", "BPT", "KILL"}))
      step.flow = instruction.is({"RET"}) ? Flow::back : Flow::end;
    // These go by what the warp's other lanes do.
    if (instruction.is({"BRA"}) && (instruction.has("DIV") || instruction.has("CONV") || instruction.has("ANY")))
      step.condition = Term{.constant = {}};
    else if (instruction.is({"BRA", "EXIT"}) && !instruction.sources.empty())
      step.condition = step.operation.sources.front();
    if (step.flow == Flow::branch || step.flow == Flow::jump_table)
      for (const std::size_t to : flow.successors(at)) steps_[to].is_target |= to != at + 1 || to == step.target;
  }
  constexpr Index first_kept = 16;
  slots_ = decoder.slots().size();
  for (const auto& [part, slot] : decoder.slots())
    if (part.file != Register::File::general || part.number < first_kept) scratch_.push_back(slot);
}

// A store whose index is not known is taken to stay within its own array.
std::map<Index, Value> DataFlow::shared_words_in(const Accesses& accesses) const {
  std::map<Index, Value> words;
  for (const bool are_exact : {true, false}) {
    for (const auto& [path, access] : accesses) {
      const Effect& effect = effect_at(path.back());
      if (effect.channel != Channel::shared_word || !effect.signal || access.address.count == Value::open) continue;
      const bool is_plain = access.address.is_exact() && access.values.size() * sizeof(Index) == effect.size;
      for (Index word = 0; are_exact && is_plain && word < access.values.size(); ++word) {
        Value& known =
            words.try_emplace(access.address.first + word * sizeof(Index), access.values[word]).first->second;
        known = join(known, access.values[word]);
      }
      if (!are_exact && !is_plain) {
        const Addresses written = access.address.addresses(effect.size);
        std::erase_if(words, [&](const auto& word) { return written.has(word.first); });
      }
    }
  }
  // What does not follow from the block's index is more likely a first value, which a copy or another block changes.
  std::erase_if(words, [](const auto& word) { return word.second.origin != Value::Origin::block_index; });
  return words;
}

void DataFlow::focus_on(std::set<Index> shared_addresses, const Accesses& everything) {
  for (const auto& [address, value] : shared_words_in(everything)) shared_addresses.insert(address);
  for (const auto& [path, access] : everything) {
    const Effect& effect = effect_at(path.back());
    const Addresses words = access.address.addresses(effect.size);
    if (effect.channel != Channel::shared_word || path.size() > 1 ||
        std::ranges::any_of(shared_addresses, [&](Index address) { return words.has(address); }))
      continue;
    steps_[path.back()].address.reset();
    steps_[path.back()].values.clear();
  }
  // Every register is taken to be needed wherever the code branches or joins.
  std::vector<bool> is_live;
  const auto use = [&](const Term& term) {
    for (const Slot slot : term.slots) is_live[slot] = true;
  };
  for (std::size_t at = steps_.size(); at-- > 0;) {
    Step& step = steps_[at];
    if (at + 1 == steps_.size() || steps_[at + 1].is_target || step.flow != Step::Flow::onward)
      is_live.assign(slots_, true);
    step.is_needed = step.flow != Step::Flow::onward || step.address;
    for_each_result(step.operation, [&](Slot slot) {
      step.is_needed |= is_live[slot];
      is_live[slot] = is_live[slot] && step.operation.guard;
    });
    if (!step.is_needed) continue;
    for (const std::optional<Term>* term : {&step.operation.guard, &step.address})
      if (*term) use(**term);
    std::ranges::for_each(step.values, use);
    if (step.operation.function != nullptr) std::ranges::for_each(step.operation.sources, use);
  }
}

std::optional<Accesses> DataFlow::run(Interval blocks, Interval threads, Branches branches) {
  constexpr std::size_t most_work = 2'000'000;
  const Inputs inputs{coordinates(threads, block_, Value::Origin::thread_index),
                      coordinates(blocks, grid_, Value::Origin::block_index),
                      coordinates(threads, {warp_size, 1, 1}, Value::Origin::plain).front()};
  Run::Shared shared{*this, inputs, branches, work_ + most_work};
  Run(shared, {}).from(entry_, Registers(slots_));
  // One thread often hands a tile's number to its block through shared memory. Only a run of all has seen each store.
  if (boost::icl::length(threads) == block_.size()) shared.inputs.shared = shared_words_in(shared.accesses);
  if (!shared.inputs.shared.empty()) {
    shared.accesses.clear();
    Run(shared, {}).from(entry_, Registers(slots_));
  }
  return work_ < shared.work_limit ? std::optional(std::move(shared.accesses)) : std::nullopt;
}

}  // namespace warpdog::sass
