// A thread of the watched process. It hands the board to a watchdog, reports stalls itself while there is none, and
// prints the message of a kernel that traps on a misuse. It makes no CUDA call. It measures time by counting its own
// wake-ups, so time for which the process was stopped does not count as a stall.
#pragma once

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <cstdio>
#include <set>
#include <thread>

#include <warpdog/detail/link.hpp>
#include <warpdog/detail/patience.hpp>
#include <warpdog/detail/quiet_thread.hpp>
#include <warpdog/error.hpp>
#include <warpdog/layout/access.hpp>

namespace warpdog::detail {

class fallback_watchdog {
 public:
  explicit fallback_watchdog(const board_file& file)
      : board_(file.board()), patience_(read_patience()), link_(file.fd(), layout::board_magic) {
    thread_ = quiet_thread([this] { run(); });
  }

  ~fallback_watchdog() {
    eventfd_write(stop_.get(), 1);
    thread_.join();
  }

 private:
  using milliseconds = std::chrono::milliseconds;
  static constexpr milliseconds tick{50};

  static patience read_patience() {
    try {
      return patience::from_environment();
    } catch (const std::invalid_argument& failure) {
      throw error(failure.what());
    }
  }

  void run() {
    for (;;) {
      pollfd events[] = {{stop_.get(), POLLIN, 0}, {link_.fd(), POLLIN, 0}};
      ::poll(events, 2, static_cast<int>(tick.count()));
      tell_of_misuse();
      const bool is_watched = link_.keep();
      if (events[0].revents != 0) return;
      if (!is_watched && !has_trapped_) watch_alone();
    }
  }

  void tell_of_misuse() {
    namespace note = layout::misuse_note;
    const layout::word key = layout::read(board_.misuse.key);
    if (key == 0 || std::exchange(has_trapped_, true)) return;
    std::fprintf(stderr, "warpdog: at %s:%u, block %u %s\n", printable(layout::read_text(board_.misuse.text)).c_str(),
                 note::line::get(key), note::block::get(key),
                 text_of(static_cast<layout::misuse>(note::what::get(key))));
  }

  static std::string printable(std::string text) {
    std::replace_if(
        text.begin(), text.end(), [](unsigned char c) { return c < ' '; }, '?');
    return text;
  }

  // Reads the answers to the last roll call, warns or traps if one is overdue, and makes the next call.
  void watch_alone() {
    const layout::word pulse = layout::read(board_.pulse);
    if (pulse == std::exchange(pulse_, pulse)) return;
    layout::word beats = 0;
    for (const layout::word& beat : board_.beats) beats = layout::mix(beats, layout::read(beat));
    quiet_ = beats == std::exchange(beats_, beats) ? quiet_ + tick : milliseconds(0);

    const layout::word end = layout::read(board_.answers_begun);
    for (layout::word i = std::max(first_answer_, end - std::min<layout::word>(end, layout::max_answers)); i < end;
         ++i) {
      const auto answer = layout::read_answer(board_, i, call_);
      if (!answer) continue;
      const bool diverged =
          static_cast<layout::kind>(layout::reply::type::get(answer->details)) == layout::kind::block_barrier;
      const auto waited = std::chrono::duration_cast<milliseconds>(layout::waited(answer->since, pulse));
      // A divergent barrier never ends, so it needs no timeout.
      const auto verdict = diverged ? patience::verdict::trap : patience_.after(std::min(quiet_, waited));
      if (verdict == patience::verdict::warn && warned_of_.insert(answer->where).second)
        say_where(*answer, false, verdict);
      if (verdict != patience::verdict::trap) continue;
      say_where(*answer, diverged, verdict);
      layout::give_command(board_, layout::verb::trap);
      has_trapped_ = true;
      return;
    }
    first_answer_ = end;
    call_ = layout::give_command(board_, layout::verb::roll_call);
  }

  void say_where(const layout::answer& waiter, bool diverged, patience::verdict verdict) const {
    const std::string file = printable(layout::read_string(board_, layout::place::file::wide(waiter.where)));
    const unsigned block = layout::actor::block::get(waiter.who), line = layout::place::line::get(waiter.where);
    const char* const hint = patience::consequence_of(verdict);
    if (diverged)
      std::fprintf(stderr, "warpdog: only some threads of block %u are at the barrier at %s:%u; %s\n", block,
                   file.c_str(), line, hint);
    else
      std::fprintf(stderr, "warpdog: block %u has waited at %s:%u for %g s, and nothing has progressed; %s\n", block,
                   file.c_str(), line, patience_.seconds_for(verdict), hint);
  }

  layout::board& board_;
  patience patience_;
  std::set<layout::word> warned_of_;  // source lines, each of which gets one warning
  milliseconds quiet_{0};
  layout::word pulse_ = 0, beats_ = 0, call_ = 0, first_answer_ = 0;
  bool has_trapped_ = false;
  watchdog_link link_;
  descriptor stop_{eventfd(0, EFD_CLOEXEC)};
  std::thread thread_;
};

}  // namespace warpdog::detail
