// The courier: the one long waiter at a time that carries out the watchdog's command. Each visit is short, so that
// a wait that ends meanwhile is hardly delayed, and keeps its state in the hub, so that it needs few registers.
#pragma once

#include <warpdog/detail/thread.hpp>
#include <warpdog/layout/objects.hpp>

namespace warpdog::detail {

constexpr word visit_interval_ns = 250'000;
constexpr unsigned words_per_visit = 256;

// Null if the object has been freed, or is shorter than the watchdog thinks.
__device__ __forceinline__ word* locate(layout::board* board, word position, word words) {
  const layout::object& object = board->objects[layout::position::index::get(position) % layout::max_objects];
  const word address = load_from_board(&object.address);
  const word offset = layout::position::offset::wide(position);
  if (address == 0 || offset + words > static_cast<word>(object.count) * object.stride) return nullptr;
  return reinterpret_cast<word*>(address) + offset;
}

// All in one visit: the first mark may send every waiter away, and the rest must not meet a later launch.
__device__ __forceinline__ void mark_all(layout::board* board, unsigned items) {
#pragma unroll 1
  for (unsigned item = 0; item < items && item < layout::max_items; ++item)
    if (word* target = locate(board, load_from_board(&board->marks[item].position), 1))
      atomicOr(target, load_from_board(&board->marks[item].operand));
}

// Returns true when it has finished the item.
__device__ __forceinline__ bool copy_some(word* hub, layout::board* board, unsigned item) {
  const auto words = static_cast<unsigned>(load_from_board(&board->copies[item].operand));
  const word* source = locate(board, load_from_board(&board->copies[item].position), words);
  if (source == nullptr) return true;
  auto offset = static_cast<unsigned>(load(hub + layout::hub::offset));
  const unsigned end = words - offset < words_per_visit ? words : offset + words_per_visit;
  word last = load(hub + layout::hub::last_value);
#pragma unroll 1
  for (; offset < end; ++offset) {
    const word value = load(source + offset);
    if (value == last && offset != 0) continue;
    last = value;
    const auto run = static_cast<unsigned>(atomicAdd(hub + layout::hub::run_count, word{1}));
    if (run >= layout::max_runs) return true;
    store_to_board(&board->runs[run].position, layout::position::index::put(item) | offset);
    store_to_board(&board->runs[run].value, value);
  }
  store(hub + layout::hub::last_value, last);
  store(hub + layout::hub::offset, offset);
  return offset == words;
}

// Returns true when nothing is left to do.
__device__ __forceinline__ bool carry_out(word* hub, layout::board* board) {
  const word command = load_from_board(&board->command);
  if (command == load(hub + layout::hub::done)) return true;
  if (command != atomicExch(hub + layout::hub::command, command)) {
    store(hub + layout::hub::item, 0);
    store(hub + layout::hub::offset, 0);
    store(hub + layout::hub::run_count, 0);
  }
  const auto what = static_cast<layout::verb>(layout::command::what::get(command));
  if (what == layout::verb::trap) __trap();
  if (what == layout::verb::roll_call) {
    __threadfence();
    store(hub + layout::hub::call, command);
  }
  if (what == layout::verb::mark) mark_all(board, layout::command::items::get(command));
  const auto item = static_cast<unsigned>(load(hub + layout::hub::item));
  if (what == layout::verb::copy && item < layout::command::items::get(command) && item < layout::max_items) {
    if (copy_some(hub, board, item)) {
      store(hub + layout::hub::item, item + 1);
      store(hub + layout::hub::offset, 0);
    }
    return false;
  }
  store_to_board(&board->run_count, load(hub + layout::hub::run_count));
  __threadfence_system();
  store_to_board(&board->done, command);
  store(hub + layout::hub::done, command);
  return true;
}

__device__ __forceinline__ void visit_board(word* hub, layout::board* board) {
  if (now() < load(hub + layout::hub::next_visit)) return;
  if (load(hub + layout::hub::courier_lock) != 0 || atomicExch(hub + layout::hub::courier_lock, word{1}) != 0) return;
  __threadfence();
  if (carry_out(hub, board)) store(hub + layout::hub::next_visit, now() + visit_interval_ns);
  store_to_board(&board->answers_begun, load(hub + layout::hub::answers_begun));
  store_to_board(&board->pulse, now());
  // The next courier may announce what this one wrote.
  __threadfence_system();
  store(hub + layout::hub::courier_lock, 0);
}

}  // namespace warpdog::detail
