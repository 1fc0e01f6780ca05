// Streams, and the host thread that works through them.
//
// The device runs only while a host thread waits for it, so how their steps interleave does not depend on real time.
// A host that leaves work waiting for long may be polling pinned memory; then the device runs by itself. So it does
// between the queries of a host that has long been polling a stream or an event, or a hang would never grow old.
#pragma once

#include <condition_variable>
#include <deque>
#include <list>
#include <memory>
#include <mutex>
#include <variant>

#include "log_writer.hpp"

namespace warpdog::cpu {

// Anything in a stream but a kernel. It is tried until it returns true.
using Step = std::function<bool()>;
using Work = std::variant<Grid, Step>;

struct Job {
  Work work;
  std::uint64_t order;
  bool begun = false;
};

}  // namespace warpdog::cpu

struct CUgraphNode_st {
  warpdog::cpu::Work work;
};

// A node comes after those that it depends on.
struct CUgraph_st {
  std::deque<CUgraphNode_st> nodes;
};

struct CUstream_st {
  unsigned device = 0;
  bool is_default = false;
  bool joins_default = true;  // it and its device's default stream wait for each other's earlier work
  bool destroyed = false;
  std::deque<warpdog::cpu::Job> jobs;
  std::shared_ptr<CUgraph_st> capture;  // which other streams may have joined
};

namespace warpdog::cpu {

class Streams {
 public:
  // What a host thread waits for. It is evaluated with the streams' lock held.
  using Condition = std::function<bool()>;

  static Streams& instance();

  cudaStream_t create(unsigned device, bool joins_default);
  void destroy(cudaStream_t stream);
  // In all streams that take part in it.
  void end_capture(const std::shared_ptr<CUgraph_st>& graph);
  cudaStream_t default_stream(unsigned device);

  // Conditions that hold once the work submitted so far is done.
  Condition end_of(cudaStream_t stream);
  Condition end_of_device(unsigned device);

  // These return the fault of a kernel that has trapped; it is never cleared.
  cudaError_t submit(cudaStream_t stream, Work work);
  // `call` names the API function, for reports.
  cudaError_t wait(const char* call, const Condition& holds);
  // Gives the device a little time, and returns cudaErrorNotReady unless the condition then holds.
  cudaError_t query(const Condition& holds);
  cudaError_t fault();

 private:
  using Clock = std::chrono::steady_clock;
  using Guard = std::unique_lock<std::mutex>;

  struct Waiter {
    const char* call;  // null for a query, which returns whether or not the work ends
    const Condition* holds;
    bool is_released = false;
  };

  // The queries that the host has made since the scheduler's last milestone.
  struct Polling {
    word milestone = 0;
    Clock::time_point since;
    unsigned queries = 0;
  };

  Streams();
  void block(Guard& guard, const char* call, const Condition& holds);
  void run();
  void await_leave_to_run(Guard& guard);
  void idle(Guard& guard);
  void advance();
  bool try_job(Job& job);
  void release_waiters();
  void note_query();
  [[nodiscard]] bool is_polled_in_vain() const;
  [[nodiscard]] Blocked blocked() const;
  [[nodiscard]] bool has_work_before(const CUstream_st& stream, std::uint64_t order) const;

  Scheduler scheduler_;
  LogWriter log_writer_;

  std::mutex lock_;
  std::condition_variable wanted_, released_;
  std::list<CUstream_st> streams_;  // the default streams first
  std::vector<const Grid*> running_;
  std::list<Waiter*> waiters_;
  std::uint64_t submissions_ = 0, stretches_ = 0;
  Clock::time_point last_call_;
  bool runs_by_itself_ = false;
  Polling polling_;
  bool has_run_between_queries_ = false;  // since it last had no kernel
  std::chrono::nanoseconds owed_{};
  cudaError_t fault_ = cudaSuccess;
};

}  // namespace warpdog::cpu
