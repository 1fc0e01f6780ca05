// A file that a program has handed over, and the connection that it came by.
#pragma once

#include <functional>

#include "daemon/watch/process.hpp"
#include "daemon/watch/sources/source.hpp"

namespace warpdog {

struct Connection {
  Process process;
  // A line for the program to print. Empty if it shares the watchdog's stderr.
  std::function<void(const std::string&)> send;
  // The time that the process may still take from a watchdog that others share. Null if there is no limit.
  std::shared_ptr<Duration> credit;
};

class Attachment {
 public:
  Attachment(std::unique_ptr<EvidenceSource> source, Connection connection)
      : source_(std::move(source)), connection_(std::move(connection)) {}

  [[nodiscard]] EvidenceSource& source() const { return *source_; }
  [[nodiscard]] const Connection& connection() const { return connection_; }

  // True if its snapshot has changed.
  bool poll(Duration elapsed, bool job_is_stopped);
  // Nothing once it has been aborted, or has failed.
  [[nodiscard]] Snapshot snapshot() const { return is_heeded() ? source_->snapshot() : Snapshot{}; }
  [[nodiscard]] bool is_sampling() const { return is_heeded() && source_->is_sampling(); }

  // Traps, and kills the process if it still holds the file after `grace`. Without a trap, it kills at once.
  void abort(Duration grace);
  [[nodiscard]] bool is_aborted() const { return is_aborted_; }
  // Says that it is no longer watched, and why.
  void fail(const std::exception& failure);
  // The program has let go of the file.
  void leave();
  [[nodiscard]] bool has_left() const { return has_left_; }

 private:
  [[nodiscard]] bool is_heeded() const { return !is_aborted_ && !has_failed_; }

  std::unique_ptr<EvidenceSource> source_;
  Connection connection_;
  bool is_aborted_ = false, has_failed_ = false, has_left_ = false;
  Duration grace_{};
  std::optional<Duration> since_trap_;
};

}  // namespace warpdog
