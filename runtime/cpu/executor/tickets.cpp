#include "tickets.hpp"

#include <set>

namespace warpdog::cpu {
namespace {

const Ticket* ticket_of(const Thread& thread, word number) {
  for (const Ticket& ticket : thread.tickets)
    if (ticket.counter != nullptr && ticket.number == number) return &ticket;
  return nullptr;
}

// The ticket that a thread waits with: its own, or one that another thread has taken for the block.
const Ticket* ticket_awaited_by(const Tickets::Waiter& waiter) {
  if (!waiter.wanted) return nullptr;
  if (const Ticket* own = ticket_of(*waiter.thread, *waiter.wanted)) return own;
  for (const Thread& thread : waiter.thread->block->threads)
    if (const Ticket* shared = ticket_of(thread, *waiter.wanted)) return shared;
  return nullptr;
}

const void* key_of(const Block& block, const void* at) {
  return block.shared.holds(at) ? Writers::as_seen_by(block, at) : at;
}

}  // namespace

word Tickets::slot(const void* counter, word number) {
  return (layout::mix(0, reinterpret_cast<word>(counter)) + number) % slots;
}

Tickets::Entry Tickets::entry_of(const Thread& thread, const Ticket& ticket) {
  return {ticket, thread.block->grid.id, thread.block->index, thread.index};
}

void Tickets::keep(const Thread& thread, const Ticket& ticket) {
  kept_[slot(ticket.counter, ticket.number)] = entry_of(thread, ticket);
}

void Tickets::note_taken(Thread& thread, const Access& access) {
  const void* counter = key_of(*thread.block, access.at);
  auto& [last, before] = thread.tickets;
  if (last.counter != counter) std::swap(last, before);
  // One that was never served is only a count, and a loop that counts its polls would flood the table with those.
  if (last.served_at != nullptr) keep(thread, last);
  last = {counter, access.seen, access.pc};
}

void Tickets::note_read(Thread& thread, const Access& access, word when) {
  for (Ticket& ticket : thread.tickets)
    if (ticket.number == access.seen && ticket.counter != nullptr && ticket.served_at == nullptr &&
        !access.changes_it && key_of(*thread.block, access.at) != ticket.counter)
      std::tie(ticket.served_at, ticket.served_when) = std::tie(access.at, when);
}

void Tickets::note_exit(const Thread& thread) {
  for (const Ticket& ticket : thread.tickets)
    if (ticket.counter != nullptr) keep(thread, ticket);
}

std::optional<Tickets::Entry> Tickets::find(const void* counter, word number, const std::list<Block>& resident) const {
  const auto is_it = [&](const Ticket& ticket) { return ticket.counter == counter && ticket.number == number; };
  for (const Block& block : resident)
    for (const Thread& thread : block.threads)
      for (const Ticket& ticket : thread.tickets)
        if (is_it(ticket)) return entry_of(thread, ticket);
  const Entry& kept = kept_[slot(counter, number)];
  return is_it(kept.ticket) ? std::optional(kept) : std::nullopt;
}

std::optional<Writer> Tickets::holder_of(const void* at, word serving, std::span<const Waiter> waiters,
                                         const std::optional<Writer>& last_write,
                                         const std::list<Block>& resident) const {
  const void* counter = nullptr;
  std::set<word> numbers;
  for (const Waiter& waiter : waiters) {
    const Ticket* ticket = ticket_awaited_by(waiter);
    if (ticket == nullptr || ticket->number == serving || ticket->counter == key_of(*waiter.thread->block, at) ||
        (counter != nullptr && ticket->counter != counter))
      return std::nullopt;
    counter = ticket->counter;
    numbers.insert(ticket->number);
  }
  const std::optional<Entry> holder = counter != nullptr ? find(counter, serving, resident) : std::nullopt;
  if (!holder) return std::nullopt;
  // A holder that has had its turn is cleared by any later write. One that never looked at the word is blamed only if
  // several waiters show the pattern, since a single match may be chance.
  const bool was_served = holder->ticket.served_at == at;
  if (was_served ? last_write && last_write->when > holder->ticket.served_when : numbers.size() < 2)
    return std::nullopt;
  return Writer{.at = at,
                .pc = holder->ticket.pc,
                .launch = holder->launch,
                .block = holder->block,
                .thread = static_cast<unsigned short>(holder->thread)};
}

}  // namespace warpdog::cpu
