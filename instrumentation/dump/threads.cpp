#include "instrumentation/dump/threads.hpp"

#include <fmt/core.h>

#include <boost/container_hash/hash.hpp>

#include <warpdog/layout/names.hpp>

#include "instrumentation/sass/ways_out.hpp"

namespace warpdog::dump {
namespace {

using namespace sass;
using File = Register::File;

constexpr Address barriers_in_a_block = 16;
// Where one register holds a barrier's number and its count, the count is above this bit.
constexpr int barrier_count_shift = 16;
// The bit of its operand in which an mbarrier wait has the parity of the phase.
constexpr int parity_shift = 31;
// Up to sm_90, a launch's parameters start here in its constant bank, at the latest.
constexpr Index last_parameters_offset = 0x210;

std::optional<Index> low_half(std::optional<Address> value) {
  return value ? std::optional(static_cast<Index>(*value)) : std::nullopt;
}

ThreadActivity activity_of(const Instruction& probe, bool in_shared_memory) {
  if (probe.is({"SYNCS"})) return ThreadActivity::mbarrier;
  if (probe.is({"USETMAXREG"})) return ThreadActivity::setmaxnreg;
  if (in_shared_memory || probe.is({"LDS", "ATOMS"})) return ThreadActivity::polling_shared;
  return probe.has("CAS") || probe.has("EXCH") ? ThreadActivity::locking : ThreadActivity::polling;
}

}  // namespace

std::size_t Code::locate(Address address, const std::vector<Address>& returns) {
  const auto [entry, is_new] = located_.try_emplace({address, returns}, locations_.size());
  if (!is_new) return entry->second;
  Location& location = locations_.emplace_back();
  const auto add_frames = [&](Address at) {
    if (const auto step = program_.flow.step_at(at))
      std::ranges::copy(program_.flow[*step].frames, std::back_inserter(location.stack));
  };
  add_frames(address);
  for (const Address back : returns)
    if (!users_line(location.stack)) add_frames(back - instruction_size);
  if (!location.stack.empty()) {
    location.site = users_line(location.stack).value_or(location.stack.back());
  } else if (const Function* function = function_at(program_.functions, address)) {
    location.site.file = fmt::format("{}+{:#x}", layout::demangled(function->name), address - function->start);
  } else {
    location.site.file = fmt::format("kernel+{:#x}", address - grid_.entry);
  }
  return entry->second;
}

std::optional<Address> Code::value_of(const std::optional<Operand>& operand, const Warp& warp, const Lane& lane) const {
  if (!operand || !operand->is_known) return std::nullopt;
  if (const auto offset = operand->constant) {
    const auto parameter = read<Index>(grid_.parameters, Address{*offset} - grid_.parameters_at);
    if (parameter) return parameter;
    // Up to sm_90, the bank starts with the launch's sizes.
    const std::array sizes = {grid_.threads.x, grid_.threads.y, grid_.threads.z,
                              grid_.blocks.x,  grid_.blocks.y,  grid_.blocks.z};
    if (grid_.parameters_at <= last_parameters_offset && *offset < sizeof sizes)
      return sizes.at(*offset / sizeof(Index));
    return read<Index>(grid_.constants, *offset);
  }
  auto sum = static_cast<Address>(operand->number);
  for (const Register part : operand->registers) {
    const Bytes file = part.file == File::general     ? lane.registers
                       : part.file == File::uniform   ? warp.uniform_registers
                       : part.file == File::predicate ? lane.predicates
                                                      : warp.uniform_predicates;
    const Address at = Address{part.number} * sizeof(Index);
    const auto value = operand->is_wide ? read<Address>(file, at) : std::optional<Address>(read<Index>(file, at));
    if (!value) return std::nullopt;
    sum += *value;
  }
  return operand->is_negated ? static_cast<Address>(sum == 0) : sum;
}

ThreadState Code::state_of(const Place& place, const Warp& warp, const Lane& lane) {
  const auto value = [&](const std::optional<Operand>& operand) { return value_of(operand, warp, lane); };
  const auto at = [&](const Instruction* instruction) { return locate(instruction->address, lane.returns); };
  const bool is_apart = std::ranges::any_of(warp.lanes, [&](const Lane& other) { return other.pc != lane.pc; });
  if (is_apart && (lane.waits_for_its_warp || place.at->is({"WARPSYNC", "BSYNC"})))
    return {ThreadActivity::warp_sync, at(place.at)};
  if (place.at->is({"UCGABAR_WAIT"})) return {ThreadActivity::cluster_barrier, at(place.at)};

  for (const Instruction* barrier : place.barriers) {
    if (place.polls_as_a_block || barrier->sources.empty() || (barrier->guard && value(barrier->guard) == 0U)) continue;
    const Address number = value(barrier->sources[0]).value_or(0) % barriers_in_a_block;
    const bool has_count = barrier->sources.size() > (barrier->has("RED") ? 2U : 1U);
    auto count = has_count ? low_half(value(barrier->sources[1])) : std::nullopt;
    if (count && barrier->sources[0].text == barrier->sources[1].text && !barrier->sources[0].registers.empty())
      count = *count >> barrier_count_shift;
    return {.activity = ThreadActivity::block_barrier,
            .location = at(barrier),
            .address = number,
            .wanted = count == 0U ? std::nullopt : count};
  }
  if (!place.poll)
    return {is_apart && place.loop_test == nullptr ? ThreadActivity::warp_sync : ThreadActivity::computing,
            at(place.loop_test != nullptr ? place.loop_test : place.at)};

  const Poll& poll = *place.poll;
  // In a poll that the whole block goes round, the threads that only follow have nothing in these registers.
  if (place.polls_as_a_block) return {activity_of(*poll.probe, false), at(place.loop_test)};
  // Atomics take a 64-bit address without saying so.
  std::optional<Operand> operand = poll.address;
  if (operand && poll.probe->has("E")) operand->is_wide = true;
  const auto address = value(operand);
  const ThreadActivity activity = activity_of(
      *poll.probe, address && poll.probe->is({"LD", "ATOM"}) && *address - grid_.shared_window < shared_window_size);
  const bool is_shared = activity == ThreadActivity::polling_shared || activity == ThreadActivity::mbarrier;
  std::optional<Index> wanted = low_half(value(poll.wanted));
  if (wanted && activity == ThreadActivity::mbarrier) *wanted >>= parity_shift;
  return {activity,
          at(place.loop_test),
          address && is_shared ? *address % shared_window_size : address,
          low_half(value(poll.seen)),
          wanted,
          low_half(value(poll.written)),
          poll.wants_equality};
}

Confinement Code::confinement_of(const Place* place, const Lane& lane, const ThreadState& state) const {
  if (place == nullptr || state.activity == ThreadActivity::computing || place->awaits_earlier_kernel ||
      place->in_timed_loop || (place->poll && !place->poll->is_left_only_by_a_write))
    return Confinement::none;
  // These two are guesses. The lane may be in a function that a loop calls, or have got past the barrier into a poll.
  const bool is_in_global_poll =
      place->poll && probes_global_memory(*place->poll->probe) && state.activity != ThreadActivity::polling_shared;
  if ((state.activity == ThreadActivity::warp_sync && !lane.waits_for_its_warp &&
       !place->at->is({"WARPSYNC", "BSYNC"})) ||
      (state.activity == ThreadActivity::block_barrier && is_in_global_poll))
    return Confinement::none;
  if (!polls_global_memory(state.activity))
    return place->in_probing_loop || is_in_global_poll ? Confinement::device : Confinement::block;
  const auto word = state.address ? grid_.words.find(aligned(*state.address)) : grid_.words.end();
  return word != grid_.words.end() && word->second.is_device_memory ? Confinement::device : Confinement::none;
}

Trace Code::trace_of(const Block& block, const Warp& warp, const std::vector<ThreadState>& states) const {
  Trace trace{.confinement = Confinement::block};
  std::map<Address, std::pair<const Lane*, const Lane*>> ends;  // the first and the last lane at each place
  std::set<Register> scratch;
  std::set<Address> words;
  for (std::size_t i = 0; i < states.size(); ++i) {
    const Lane& lane = warp.lanes[i];
    const Place* place = program_.place_at(lane.pc);
    const Address where = program_.resting_place(lane.pc);
    boost::hash_combine(trace.places, std::pair(lane.number, where));
    const auto [entry, is_new] = ends.try_emplace(where, &lane, &lane);
    entry->second.second = &lane;
    if (is_new && place != nullptr && place->poll)
      scratch.insert(place->poll->scratch.begin(), place->poll->scratch.end());
    if (states[i].address && !is_at_a_barrier(states[i].activity)) words.insert(aligned(*states[i].address));
    if (const Confinement its = confinement_of(place, lane, states[i]);
        its != Confinement::block && trace.confinement != Confinement::none)
      trace.confinement = its;
  }
  for (const Address address : words) {
    const auto global = grid_.words.find(address);
    boost::hash_combine(trace.words, global != grid_.words.end() ? global->second.value
                                                                 : read<Address>(block.shared, address).value_or(0));
  }
  if (std::ranges::any_of(warp.lanes, [](const Lane& lane) { return lane.registers.empty(); })) return trace;

  std::size_t values = 0;
  const auto add = [&](File file, Bytes bytes) {
    for (Index number = 0; const auto value = read<Index>(bytes, number * sizeof(Index)); ++number)
      if (!scratch.contains({file, number})) boost::hash_combine(values, *value);
  };
  add(File::uniform, warp.uniform_registers);
  for (const auto& [where, lanes] : ends)
    for (const Lane* lane : {lanes.first, lanes.second}) add(File::general, lane->registers);
  trace.values = values;
  return trace;
}

std::vector<Lanes> Code::lanes_of(const Block& block) {
  std::vector<Lanes> groups;
  for (const Warp& warp : block.warps) {
    const auto first = static_cast<std::ptrdiff_t>(groups.size());
    std::vector<ThreadState> states;
    for (const Lane& lane : warp.lanes) {
      const Place* place = program_.place_at(lane.pc);
      const ThreadState state =
          place != nullptr ? state_of(*place, warp, lane) : ThreadState{ThreadActivity::computing, locate(lane.pc)};
      states.push_back(state);
      auto group = std::ranges::find(groups.begin() + first, groups.end(), state, &Lanes::state);
      if (group == groups.end()) {
        const Address running_at =
            place != nullptr && place->loop_test != nullptr ? place->loop_test->address : lane.pc;
        group = groups.insert(group, {state, {block.index, warp.index, 0, block.sm}, locate(running_at, lane.returns)});
      }
      group->who.lanes |= 1U << lane.number;
    }
    const Trace trace = trace_of(block, warp, states);
    for (auto group = groups.begin() + first; group != groups.end(); ++group) group->trace = trace;
    // Lanes that wait for others of their warp to finish polling or computing are held by the same thing.
    const auto is_active = [](const Lanes& group) { return !is_at_a_barrier(group.state.activity); };
    const auto is_follower = [](const Lanes& group) { return group.state.activity == ThreadActivity::warp_sync; };
    if (const auto leader = std::find_if(groups.begin() + first, groups.end(), is_active); leader != groups.end()) {
      for (auto group = groups.begin() + first; group != groups.end(); ++group)
        if (is_follower(*group)) leader->who.lanes |= group->who.lanes;
      groups.erase(std::remove_if(groups.begin() + first, groups.end(), is_follower), groups.end());
    }
  }
  return groups;
}

}  // namespace warpdog::dump
