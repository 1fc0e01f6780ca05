#pragma once

#include <cstdint>
#include <string>

namespace warpdog {

// Something that the evidence lacks. A report says so, since silence must never mean "not known".
struct Gap {
  enum class Kind {
    // Of a board. `room` is what its table holds.
    waiters_unlisted,
    primitives_unread,  // `other` is its room for words
    names_missing,
    lock_pairs_unchecked,
    blocks_unrecorded,  // `other` is the size of the grid
    watch_shared,
    threads_unmarked,
    // Of the CPU executor.
    threads_unlisted,
    no_debug_information,
    // Of a core dump.
    no_code,
    disassembler_missing,  // `quote` is its name
    disassembler_failed,   // `quote` is its error
    listed_from_bytes,     // `quote` is its error on the whole image
    no_line_information,
    no_shared_memory,
    grid_size_guessed,
    absent_blocks_inferred,
    device_limits_unknown,
    dump_not_offered,
    dump_not_written,
    dump_unreadable,  // `quote` is the reader's error
    sample_is_old,    // by `other` milliseconds
    work_held_back,   // by a sample, in a stream that was idle then
    // Why there is no live sample, from here to the end.
    may_be_fed,
    no_debugger_interface,
    untried_driver,  // `other` is its major version
    attach_refused,  // `other` is the driver's error
    attach_unanswered,
    queue_full,
    memory_full,
    under_mps,
    sampler_failed,  // `quote` says how
  };

  Kind kind;
  std::uint64_t room = 0, other = 0;
  std::string quote;

  bool operator==(const Gap&) const = default;
};

}  // namespace warpdog
