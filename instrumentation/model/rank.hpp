// What one rank of a job is doing, as far as the other ranks depend on it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "instrumentation/model/ranges.hpp"

namespace warpdog {

// An operation that is running on a rank's GPU, and needs other ranks to end.
struct Collective {
  enum class Form {
    launched,
    in_graph,
    own_kernel,  // of the program, which polls memory that the same kernel on another rank is to write
  };

  std::string operation;  // as NCCL calls it, such as AllReduce or Recv; or the kernel's name
  Form form = Form::launched;
  std::string communicator;  // its hash; empty if unknown
  // Counted from 1, and zero if unknown: among the communicator's calls of this operation, and among all its
  // collectives.
  Index number = 0, position = 0;
  std::string size;  // such as "4096 x ncclFloat32"; empty if unknown
  Ranges peers;      // of a send or a receive, as the communicator numbers them
  Index waited_ms = 0;

  bool operator==(const Collective&) const = default;
};

struct Membership {
  std::string communicator;
  Index rank = 0, size = 0;
  // Of each operation, how many the host has called, which the GPU need not have reached. Empty if unknown.
  std::map<std::string, Index> counts;

  bool operator==(const Membership&) const = default;
};

struct RankState {
  enum class Activity {
    unknown,  // it is known only from what NCCL has told another node
    exited,
    on_host,    // its GPU has nothing to do
    working,    // its kernels keep ending
    in_kernel,  // one that has lasted, and is no collective
    in_collective,
  };

  Activity activity = Activity::unknown;
  std::vector<Collective> waits;
  std::vector<Membership> memberships;
  bool shares_memory = false;  // with another process or device

  bool operator==(const RankState&) const = default;
};

}  // namespace warpdog
