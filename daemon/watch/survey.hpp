// Takes evidence from every process of a job, before anything is said of any or done to it.
#pragma once

#include <future>

#include "daemon/watch/watched_process.hpp"
#include "instrumentation/nccl/ras.hpp"

namespace warpdog {

using Processes = std::map<pid_t, WatchedProcess>;

class Survey {
 public:
  enum class Depth {
    stacks,  // of the hosts, which takes a moment
    ranks,   // also samples of ranks whose kernels have lasted, and NCCL's counts
  };

  Survey(Processes& processes, Depth depth);

  // It gives up on what takes too long.
  bool is_done(Duration elapsed);
  // Once it is done: adds what NCCL has said.
  void complete(Report& report);

 private:
  Processes& processes_;
  Depth depth_;
  Duration waited_{};
  bool has_asked_for_stacks_ = false;
  std::future<std::vector<nccl::RasProcess>> ras_;
};

// What each process is doing or, if the job is coming to its end, was doing when that began. `since_interruption` is
// the time since the job was told to end from outside.
std::vector<Peer> peers_of(Processes& processes, std::optional<Duration> since_interruption);

}  // namespace warpdog
