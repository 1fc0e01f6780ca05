// Who holds a mutex, from its history. The answer may be out of date, unless it is the caller: only the holder can move
// the mutex on to the next ticket.
#pragma once

#include <warpdog/detail/thread.hpp>
#include <warpdog/layout/objects.hpp>

namespace warpdog::detail {

__device__ __forceinline__ unsigned serving(const word* lock) {
  return static_cast<unsigned>(load(lock) / layout::step);
}

// The entry in which this ticket's acquisition is noted, if it has been.
__device__ __forceinline__ const word* acquisition_of(const word* lock, unsigned ticket) {
  namespace history = layout::history;
  return lock + history::start + word{2 * ticket % history::length} * history::entry_words;
}

// An actor, or zero if the ticket that is being served has not been noted.
__device__ __forceinline__ word holder_of(const word* lock) {
  namespace history = layout::history;
  const unsigned ticket = serving(lock);
  const word* entry = acquisition_of(lock, ticket);
  const word acquired = history::type::put(static_cast<word>(history::event::acquired)) | history::number::put(ticket);
  return load(entry + history::what) == acquired ? load(entry + history::who) : 0;
}

}  // namespace warpdog::detail
