// Who holds a ticket lock. Its holder writes nothing to the word that the others poll, so the last writer does not
// tell. Instead each atomic increment counts as taking a ticket, and the holder has the one that is being served.
#pragma once

#include <list>
#include <span>

#include "writers.hpp"

namespace warpdog::cpu {

class Tickets {
 public:
  struct Waiter {
    const Thread* thread;
    std::optional<word> wanted;
  };

  // The thread has incremented a counter, and got `access.seen`.
  void note_taken(Thread& thread, const Access& access);
  static void note_read(Thread& thread, const Access& access, word when);
  void note_exit(const Thread& thread);

  // `waiters` are all that poll the word `at`, which is `serving`. Nothing unless each of them waits for a ticket of
  // its own from one counter, and nobody has written the word since the ticket `serving` had its turn.
  [[nodiscard]] std::optional<Writer> holder_of(const void* at, word serving, std::span<const Waiter> waiters,
                                                const std::optional<Writer>& last_write,
                                                const std::list<Block>& resident) const;

 private:
  struct Entry {
    Ticket ticket;
    word launch;
    unsigned block, thread;
  };

  static constexpr word slots = 1 << 12;

  static word slot(const void* counter, word number);
  static Entry entry_of(const Thread& thread, const Ticket& ticket);
  void keep(const Thread& thread, const Ticket& ticket);
  [[nodiscard]] std::optional<Entry> find(const void* counter, word number, const std::list<Block>& resident) const;

  // Tickets that their threads no longer have, in a hash table that forgets on a collision. It is never freed.
  Entry* kept_ = static_cast<Entry*>(std::calloc(slots, sizeof(Entry)));
};

}  // namespace warpdog::cpu
