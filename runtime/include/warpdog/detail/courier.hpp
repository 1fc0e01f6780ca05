// The watchdog cannot read device memory, so threads that have waited long carry out its commands between two polls.
// One of them at a time, the courier, visits the board and reads the command. A copy is cut into pieces, which all long
// waiters share. Each visit is short, so that a wait that ends meanwhile is hardly delayed. The state between visits is
// in the hub, an object in device memory, so that it takes no registers.
#pragma once

#include <warpdog/detail/thread.hpp>
#include <warpdog/layout/objects.hpp>

namespace warpdog::detail {

constexpr word visit_interval_ns = 250'000;
constexpr unsigned words_per_piece = 256;

// The device address of `words` words at a position that the watchdog has named. Null if the object has been freed, or
// is shorter than the watchdog thinks.
__device__ __forceinline__ word* locate(layout::board* board, word position, unsigned words) {
  const layout::object& object = board->objects[layout::position::index::get(position) % layout::max_objects];
  const word offset = layout::position::offset::wide(position);
  if (offset + words > static_cast<word>(object.count) * object.stride) return nullptr;
  const word address = load_from_board(&object.address);
  return address == 0 ? nullptr : reinterpret_cast<word*>(address) + offset;
}

// Sets the bits that the watchdog has asked for. It does all in one visit, because the first may cancel every wait:
// then no courier would be left, and the next launch would carry out the rest.
__device__ __forceinline__ void mark_all(layout::board* board, unsigned items) {
#pragma unroll 1
  for (unsigned item = 0; item < items && item < layout::max_items; ++item)
    if (word* target = locate(board, load_from_board(&board->marks[item].position), 1))
      set_bits(target, load_from_board(&board->marks[item].operand));
}

// Starts the copy of one item, by telling all long waiters in the hub where it is and how many pieces it has.
__device__ __forceinline__ void offer_pieces(word* hub, layout::board* board, unsigned item) {
  const auto words = static_cast<unsigned>(load_from_board(&board->copies[item].operand));
  const word* source = locate(board, load_from_board(&board->copies[item].position), words);
  store(hub + layout::hub::item, item + 1);
  if (source == nullptr) return;
  const unsigned pieces = (words + words_per_piece - 1) / words_per_piece;
  store(hub + layout::hub::source, reinterpret_cast<word>(source));
  store(hub + layout::hub::size, words);
  store(hub + layout::hub::unfinished, pieces);
  __threadfence();
  store(hub + layout::hub::unclaimed, pieces);
}

// Claims one piece, if any is left, and writes it to the board as runs of equal words.
__device__ __forceinline__ void copy_a_piece(word* hub, layout::board* board) {
  // The count is signed, since threads that race for the last piece all decrement it.
  if (static_cast<int>(load(hub + layout::hub::unclaimed)) <= 0) return;
  const auto left = static_cast<int>(add(hub + layout::hub::unclaimed, ~word{0}));
  if (left <= 0) return;
  __threadfence();
  unsigned offset = static_cast<unsigned>(left - 1) * words_per_piece;
  const auto size = static_cast<unsigned>(load(hub + layout::hub::size));
  const word* source = reinterpret_cast<const word*>(load(hub + layout::hub::source));
  word last = 0;
#pragma unroll 1
  do {
    const word value = load(source + offset);
    if (value == last && offset % words_per_piece != 0) continue;
    last = value;
    const auto run = static_cast<unsigned>(add(hub + layout::hub::run_count, 1));
    if (run >= layout::max_runs) break;
    store_to_board(&board->runs[run].value, last);
    store_to_board(&board->runs[run].position,
                   layout::position::index::put(load(hub + layout::hub::item) - 1) | offset);
  } while (++offset % words_per_piece != 0 && offset < size);
  __threadfence_system();
  add(hub + layout::hub::unfinished, ~word{0});
}

// Does the next step of the watchdog's command. Returns true when nothing is left to do.
__device__ __forceinline__ bool carry_out(word* hub, layout::board* board) {
  const word command = load_from_board(&board->command);
  const auto what = static_cast<layout::verb>(layout::command::what::get(command));
  if (what == layout::verb::trap) __trap();
  if (command == load(hub + layout::hub::done)) return true;
  // The hub describes one item at a time, so all pieces of the last one must be done first.
  if (load_acquire(hub + layout::hub::unfinished) != 0) return false;
  if (command != load(hub + layout::hub::command)) {
    store(hub + layout::hub::command, command);
    store(hub + layout::hub::item, 0);
    store(hub + layout::hub::run_count, 0);
  }
  const unsigned items = layout::command::items::get(command);
  if (what == layout::verb::roll_call) {
    __threadfence();
    store(hub + layout::hub::call, layout::command::serial::get(command));
  } else if (what == layout::verb::mark) {
    mark_all(board, items);
  } else if (const auto item = static_cast<unsigned>(load(hub + layout::hub::item));
             item < items && item < layout::max_items) {
    offer_pieces(hub, board, item);
    return false;
  }
  store_to_board(&board->run_count, load(hub + layout::hub::run_count));
  __threadfence_system();
  const word done = load(hub + layout::hub::command);
  store_to_board(&board->done, done);
  store(hub + layout::hub::done, done);
  return true;
}

__device__ __forceinline__ void visit_board(word* hub, layout::board* board) {
  copy_a_piece(hub, board);
  if (now() < load(hub + layout::hub::next_visit)) return;
  if (load(hub + layout::hub::courier_lock) != 0 || replace(hub + layout::hub::courier_lock, 0, 1) != 0) return;
  __threadfence();
  if (carry_out(hub, board)) store(hub + layout::hub::next_visit, now() + visit_interval_ns);
  store_to_board(&board->answers_begun, load(hub + layout::hub::answers_begun));
  store_to_board(&board->pulse, now());
  // The next courier may report the command done, so this one's writes to the board must be visible before that.
  __threadfence_system();
  store(hub + layout::hub::courier_lock, 0);
}

}  // namespace warpdog::detail
