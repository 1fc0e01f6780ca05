// The fake driver's debugger interface. While the program has work, each attach shows the next of the recorded dumps in
// FAKE_SAMPLES, and then stays with the last. From the attach FAKE_MOVING_FROM, or up to FAKE_MOVING_UNTIL, no register
// has the same value twice.
#include <dlfcn.h>

#include <csignal>
#include <sstream>
#include <thread>

#include "instrumentation/dump/core.hpp"
#include "instrumentation/sampler/debugger_api.hpp"
#include "instrumentation/sampler/handshake.hpp"
#include "tests/fake_driver/shared_state.hpp"

extern "C" {
warpdog::sampler::api::U32 cudbgIpcFlag = 0, cudbgResumeForAttachDetach = 1, cudbgApiClientPid = 0;
}

namespace {

using namespace fake;
using namespace warpdog;
using namespace sampler::api;

constexpr Result invalid_address = 8;

struct Placed {
  const dump::Grid* grid;
  const dump::Block* block;
  const dump::Warp* warp;
};

dump::Core core;
std::map<U32, std::vector<Placed>> sms;
std::vector<Event> events;
std::array<void*, slots> table;
detail::descriptor connection;

std::string socket_name() { return "@fake-debugger." + std::to_string(cudbgApiClientPid); }

const dump::Gpu& gpu() { return core.gpus.front(); }
const dump::Grid& grid_with(U64 id) { return *std::ranges::find(gpu().grids, id, &dump::Grid::id); }
const dump::Warp& warp_at(U32 sm, U32 warp) { return *sms.at(sm).at(warp).warp; }

const dump::Lane& lane_at(U32 sm, U32 warp, U32 lane) {
  return *std::ranges::find(warp_at(sm, warp).lanes, lane, &dump::Lane::number);
}

Dim3 sides_of(Extent extent) { return {extent.x, extent.y, extent.z}; }

// A grid's constants lie at the address that is its id. All other memory is zero.
std::vector<char> constants_of(const dump::Grid& grid) {
  const std::array sizes = {sides_of(grid.threads), sides_of(grid.blocks)};
  std::vector<char> bank(std::max<std::size_t>(grid.parameters_at, sizeof sizes));
  std::memcpy(bank.data(), sizes.data(), sizeof sizes);
  bank.insert(bank.end(), grid.parameters.begin(), grid.parameters.end());
  return bank;
}

Result copy(sass::Bytes from, U64 offset, void* into, std::size_t size) {
  if (offset > from.size()) return invalid_address;
  std::memset(into, 0, size);
  std::ranges::copy(from.subspan(offset).first(std::min(size, from.size() - offset)), static_cast<char*>(into));
  return success;
}

Result end_handshake() {
  usleep(1000 * static_cast<unsigned>(setting("FAKE_HANDSHAKE_MS")));
  state().is_in_handshake = false;
  return success;
}

Result say_goodbye() {
  std::vector<char> event(long_event);
  recv(connection.get(), event.data(), event.size(), MSG_WAITALL);
  send(connection.get(), "", 1, MSG_NOSIGNAL);
  return success;
}

// The first sampler is killed once it has sent as many bytes as FAKE_DIES_AFTER says, and FAKE_DIES_IN_MS have passed.
void greet() {
  sockaddr_un address{AF_UNIX, {}};
  const std::size_t length = layout::socket_path(socket_name()).copy(address.sun_path, sizeof address.sun_path);
  connection = detail::descriptor(socket(AF_UNIX, SOCK_STREAM, 0));
  if (connect(connection.get(), reinterpret_cast<const sockaddr*>(&address),
              static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + length)) != 0)
    std::abort();
  if (char early = 0; recv(connection.get(), &early, 1, MSG_DONTWAIT) >= 0 || errno != EAGAIN) std::abort();
  const int last = setting("FAKE_DIES_AFTER", -1);
  for (int sent = 0;; ++sent) {
    if (sent == last && state().has_died.exchange(1) == 0) {
      usleep(1000 * static_cast<unsigned>(setting("FAKE_DIES_IN_MS")));
      raise(SIGKILL);
    }
    if (sent == greeting_size) return;
    send(connection.get(), "", 1, MSG_NOSIGNAL);
  }
}

Result begin() {
  end_handshake();
  if (const int refusal = setting("FAKE_REFUSAL")) return static_cast<Result>(refusal);
  if (!environment("FAKE_DEBUGGER_LIBRARY").empty()) greet();
  std::istringstream paths(environment("FAKE_SAMPLES"));
  std::string path, next;
  for (int left = ++state().attaches; left > 0 && std::getline(paths, next, ':'); --left) path = next;
  core = dump::read_core(path);
  events = {{Event::attach_complete}, {Event::context_created}};
  if (setting("FAKE_FAULT") != 0) events.push_back({Event::all_suspended, {.suspension = {0, 1}}});
  for (const dump::Grid& grid : gpu().grids) {
    events.push_back({Event::image_loaded, {.image = {0, 0, grid.id, grid.image.size(), grid.id}}});
    for (const dump::Block& block : grid.resident)
      for (const dump::Warp& warp : block.warps)
        if (state().busy_until.load() > Clock::now()) sms[block.sm].push_back({&grid, &block, &warp});
  }
  return success;
}

BatchSizes batch_sizes() {
  constexpr U32 room = 1 << 22, mask_bytes = 24;
  BatchSizes sizes{room, {sizeof(DeviceRecord)}, {sizeof(SmRecord)}, {sizeof(WarpRecord)}, {sizeof(U64)}};
  sizes.device.attributes[active_sms] = mask_bytes;
  sizes.warp.attributes[cluster_index] = sizeof(Dim3);
  return sizes;
}

Result write_batch(U32 /*device*/, U32 /*kind*/, void* into, U32 /*room*/, U32* length) {
  *length = 0;
  const auto put = [&](const auto& value) {
    std::memcpy(static_cast<char*>(into) + *length, &value, sizeof value);
    *length += sizeof value;
  };
  std::array<U64, 3> active{};
  for (const auto& [sm, warps] : sms) active.at(sm / 64) |= U64{1} << sm % 64;
  put(DeviceRecord{full_response, 1 << active_sms});
  put(active);
  for (const auto& [sm, warps] : sms) {
    put(SmRecord{~U64{0} >> (64 - warps.size())});
    for (const auto& [grid, block, warp] : warps) {
      const Index first = warp->index * warp_size, width = grid->threads.x, height = grid->threads.y;
      U32 lanes = 0;
      for (const dump::Lane& lane : warp->lanes) lanes |= 1U << lane.number;
      put(WarpRecord{grid->id,
                     sides_of(block->at),
                     {first % width, first / width % height, first / width / height},
                     lanes,
                     lanes,
                     1 << cluster_index});
      put(block->cluster);
      for (const dump::Lane& lane : warp->lanes) put(lane.pc);
    }
  }
  return success;
}

template <std::size_t Slot, class... Arguments>
void offer(Call<Slot, Arguments...> /*which*/, typename Call<Slot, Arguments...>::Function function) {
  table[Slot] = reinterpret_cast<void*>(function);
}

template <class T>
Result give(T* into, T value) {
  *into = value;
  return success;
}

void offer_control() {
  const auto nothing = [](auto... /*unused*/) { return success; };
  offer(initialize, begin);
  offer(finalize, say_goodbye);
  offer(clear_attach_state, end_handshake);
  offer(acknowledge_events, [] { return success; });
  offer(set_event_callback, nothing);
  offer(suspend_device, [](U32) {
    state().is_suspended = 1;
    std::this_thread::sleep_for(std::chrono::milliseconds(setting("FAKE_SUSPEND_MS")));
    return success;
  });
  offer(resume_device, [](U32) { return state().is_suspended = 0, success; });
  offer(request_cleanup, [](U32) { return events.push_back({Event::detach_complete}), success; });
  offer(get_next_event, [](U32, Event* event) {
    *event = {};
    if (events.empty() || state().is_queue_full) return success;
    *event = events.back();
    events.pop_back();
    return success;
  });
}

void offer_launches() {
  offer(get_device_name, [](U32, char* into, U32 size) { return copy(gpu().name, 0, into, size); });
  offer(get_sm_type, [](U32, char* into, U32 size) { return copy("sm_90", 0, into, size); });
  offer(get_num_sms, [](U32, U32* into) { return give(into, gpu().sms); });
  offer(get_num_warps, [](U32, U32* into) { return give(into, gpu().warps_per_sm); });
  offer(get_batch_sizes, [](U32, BatchSizes* into) { return give(into, batch_sizes()); });
  offer(get_batch, write_batch);
  offer(get_image, [](U32, U64 id, U32, void* into, U64 size) { return copy(grid_with(id).image, 0, into, size); });
  offer(get_grid_info, [](U32, U64 id, GridInfo* into) {
    const dump::Grid& grid = grid_with(id);
    return give(into, {.id = id,
                       .module = id,
                       .entry = grid.entry,
                       .blocks = sides_of(grid.blocks),
                       .threads = sides_of(grid.threads),
                       .cluster = {grid.cluster_size, 1, 1}});
  });
  offer(get_constant_bank, [](U32, U64 id, U32, U64* address, U32* size) {
    *address = id;
    return give(size, static_cast<U32>(constants_of(grid_with(id)).size()));
  });
  offer(read_global_memory, [](U64 address, void* into, U32 size) {
    for (const dump::Grid& grid : gpu().grids) {
      if (address == grid.id) return copy(constants_of(grid), 0, into, size);
      if (address - grid.shared_window < dump::shared_window_size) return invalid_address;
    }
    return copy({}, 0, into, size);
  });
}

void offer_warps() {
  offer(read_warp_resources, [](U32, U32 sm, U32 warp, WarpResources* into) {
    const dump::Grid& grid = *sms.at(sm).at(warp).grid;
    return give(into, {grid.shared_bytes, grid.registers});
  });
  offer(read_registers, [](U32, U32 sm, U32 warp, U32 lane, U32, U32 count, U32* into) {
    copy(lane_at(sm, warp, lane).registers, 0, into, count * sizeof(U32));
    const int attach = state().attaches;
    if (attach >= setting("FAKE_MOVING_FROM", attach + 1) || attach <= setting("FAKE_MOVING_UNTIL"))
      for (U32& value : std::span(into, count)) value += static_cast<U32>(attach);
    return success;
  });
  offer(read_predicates, [](U32, U32 sm, U32 warp, U32 lane, U32 count, U32* into) {
    return copy(lane_at(sm, warp, lane).predicates, 0, into, count * sizeof(U32));
  });
  offer(get_num_uniform_registers, [](U32, U32* into) { return give(into, 63U); });
  offer(read_uniform_registers, [](U32, U32 sm, U32 warp, U32, U32 count, U32* into) {
    return copy(warp_at(sm, warp).uniform_registers, 0, into, count * sizeof(U32));
  });
  offer(read_uniform_predicates, [](U32, U32 sm, U32 warp, U32 count, U32* into) {
    return copy(warp_at(sm, warp).uniform_predicates, 0, into, count * sizeof(U32));
  });
  offer(read_call_depth, [](U32, U32 sm, U32 warp, U32 lane, U32* into) {
    return give(into, static_cast<U32>(lane_at(sm, warp, lane).returns.size()));
  });
  offer(read_return_address, [](U32, U32 sm, U32 warp, U32 lane, U32 level, U64* into) {
    return give(into, lane_at(sm, warp, lane).returns.at(level));
  });
  offer(get_convergence, [](U32, U32 sm, U64 mask, Convergence* into, U32) {
    constexpr U32 ready = 1, blocked = 7;
    for (const dump::Lane& lane : warp_at(sm, static_cast<U32>(std::countr_zero(mask))).lanes)
      into->states.at(lane.number) = lane.waits_for_its_warp ? blocked : ready;
    return success;
  });
  offer(read_shared_memory, [](U32, U32 sm, U32 warp, U64 address, void* into, U32 size) {
    return copy(sms.at(sm).at(warp).block->shared, address, into, size);
  });
  offer(read_generic_memory, [](U32, U32 sm, U32 warp, U32, U64 address, void* into, U32 size) {
    return copy(sms.at(sm).at(warp).block->shared, address % dump::shared_window_size, into, size);
  });
}

}  // namespace

extern "C" {

void cudbgApiAttach() {
  if (state().is_in_handshake.exchange(true) && setting("FAKE_HANDSHAKE_MS") != 0) std::abort();
  if (const std::string library = environment("FAKE_DEBUGGER_LIBRARY"); !library.empty())
    reinterpret_cast<void (*)(const char*)>(dlsym(dlopen(library.c_str(), RTLD_LAZY), "fake_listen"))(
        socket_name().c_str());
}

void cudbgApiDetach() { state().is_in_handshake = true; }

Result cudbgGetAPIVersion(U32* major, U32* /*minor*/, U32* /*revision*/) {
  *major = static_cast<U32>(setting("FAKE_DEBUGGER_VERSION", known_major));
  return environment("FAKE_SAMPLES").empty() ? not_supported : success;
}

Result cudbgGetAPI(U32 /*major*/, U32 /*minor*/, U32 /*revision*/, Table* into) {
  offer_control();
  offer_launches();
  offer_warps();
  return give<Table>(into, table.data());
}
}
