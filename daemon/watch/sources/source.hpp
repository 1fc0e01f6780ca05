// A board or log of one process. It hands over facts, and carries out what has been decided about them.
#pragma once

#include <set>

#include "daemon/watch/status.hpp"

namespace warpdog {

// For a dump that does not grow, and for a process that the driver holds while it writes one.
constexpr Duration dump_patience = std::chrono::seconds(20);

class EvidenceSource {
 public:
  enum class SampleCost { unavailable, harmless, ends_the_context };
  enum class Need { names, everything };

  EvidenceSource() = default;
  EvidenceSource(const EvidenceSource&) = delete;
  EvidenceSource& operator=(const EvidenceSource&) = delete;
  virtual ~EvidenceSource() = default;

  // `elapsed` is the real time since the last poll. True if the snapshot has changed in a way that may matter.
  virtual bool poll(Duration elapsed, bool job_is_stopped) = 0;
  // What it knows now.
  [[nodiscard]] virtual Snapshot snapshot() const = 0;
  virtual void describe(Status& status) = 0;

  // The policy that it was opened with has changed.
  virtual void follow_policy() {}

  // Only the launch log knows the host's side, and what ties a process to other ranks.
  [[nodiscard]] virtual bool knows_the_host() const { return false; }
  virtual void describe_host(Peer& /*peer*/) {}
  virtual void request_stacks() {}
  [[nodiscard]] virtual bool is_reading_stacks() const { return false; }
  [[nodiscard]] virtual std::string ras_address() const { return ""; }

  // Whether anybody waits long, so that it should be polled often.
  [[nodiscard]] virtual bool has_waiters() const { return false; }
  // Whether a clock is running that progress would restart.
  [[nodiscard]] virtual bool is_timed() const = 0;
  // Whether anything has progressed since this was last asked.
  virtual bool take_progress() { return false; }
  virtual void note_progress(bool in_this_process) = 0;

  [[nodiscard]] virtual SampleCost sample_cost() const { return SampleCost::unavailable; }
  // Asks where each thread is. The answer, or why there is none, is in the snapshot once `is_sampling` is false.
  virtual void request_sample(Need /*need*/) {}
  // The next is taken even if the job may not survive it, since it is about to be ended or the user has asked.
  virtual void insist_on_sample() {}
  [[nodiscard]] virtual bool is_sampling() const { return false; }
  // Whether its device is stopped for a sample, which may have been taken unasked.
  [[nodiscard]] virtual bool holds_device() const { return false; }

  // Whether `trap` can end the context. Otherwise the process has to be killed.
  [[nodiscard]] virtual bool can_trap() const { return false; }
  virtual void trap() {}
  // Makes the waits of the kernels with these watches return false, and gives their host the reason.
  virtual void cancel(const std::set<Index>& /*watches*/, const std::string& /*reason*/) {}
  virtual void let_through(const Divergence& /*divergence*/) {}

  // The program has let go of the file. The snapshot keeps only what was cut short by that, and gains what can be read
  // only now, for which it may go on sampling.
  virtual void finish() = 0;
};

// Running kernels change a snapshot all the time, but that matters only when one passes a limit.
class RunAlarm {
 public:
  explicit RunAlarm(std::set<Duration> limits) : limits_(std::move(limits)) {}

  // True if, since the last call, one of them has passed a limit, or one that had has ended or shown progress. Past a
  // limit it also rings whenever the time has doubled, so that a suspicion stays up to date.
  bool rings_for(const std::vector<Launch>& launches);

 private:
  using Stage = std::tuple<LaunchNumber, std::ptrdiff_t, std::ptrdiff_t, std::uint64_t>;

  std::set<Duration> limits_;
  std::vector<Stage> stages_;
};

// For `top`.
void describe_running(const std::vector<Launch>& launches, Status& status);

}  // namespace warpdog
