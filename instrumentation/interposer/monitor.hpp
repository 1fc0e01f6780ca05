// The interposer's thread: it asks the driver what has ended, and publishes the rest in the launch log.
#pragma once

#include "instrumentation/interposer/tracker.hpp"

namespace warpdog::interposer {

class Monitor {
 public:
  explicit Monitor(Tracker& tracker) : tracker_(tracker) {}

  [[noreturn]] void run();

 private:
  using Stream = Tracker::Stream;

  // What was seen of a stream in the last round.
  struct Seen {
    word oldest = 0, newest = 0;
    unsigned rounds = 0;   // for which the oldest span has been that
    bool is_busy = false;  // as far as could be told
  };

  // The oldest span of a stream.
  struct Head {
    Span span;
    Handle stream;
  };

  void note_calls();
  void look_at(Stream& stream);
  void query_open_span(Stream& stream, Seen& seen);
  void ask_about_device(Handle context);
  // These two need the tracker's lock.
  [[nodiscard]] bool is_crowded() const;
  [[nodiscard]] bool has_only_kernels() const;
  void publish(bool is_context_ending);

  Tracker& tracker_;
  std::map<Tracker::StreamId, Seen> seen_;
  std::vector<const Hook*> calls_;
  word calls_made_ = 0, free_memory_ = ~word{0};
  word rounds_full_ = 0;
  bool uses_mps_ = false;
};

}  // namespace warpdog::interposer
