// Streams, and the host thread that works through them.
#pragma once

#include <condition_variable>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <variant>

#include "block.hpp"

namespace warpdog::cpu {

// A kernel, or a copy.
using Work = std::variant<Grid, std::function<void()>>;

struct Job {
  Work work;
  std::uint64_t order;
  bool begun = false;
};

}  // namespace warpdog::cpu

struct CUgraph_st {
  std::vector<warpdog::cpu::Work> work;
};

struct CUstream_st {
  unsigned device = 0;
  bool is_default = false;
  bool joins_default = true;  // it and its device's default stream wait for each other's earlier work
  bool destroyed = false;
  std::deque<warpdog::cpu::Job> jobs;
  std::unique_ptr<CUgraph_st> capture;
};

namespace warpdog::cpu {

class Streams {
 public:
  static Streams& instance();

  cudaStream_t create(unsigned device, bool joins_default);
  void destroy(cudaStream_t stream);
  cudaStream_t default_stream(unsigned device);

  // These return the fault of a kernel that has trapped; it is never cleared.
  cudaError_t submit(cudaStream_t stream, Work work);
  cudaError_t wait_for_stream(cudaStream_t stream);
  cudaError_t wait_for_device(unsigned device);
  cudaError_t fault();

 private:
  Streams();
  void run();
  void advance();
  [[nodiscard]] bool has_work_before(const CUstream_st& stream, std::uint64_t order) const;

  std::mutex lock_;
  std::condition_variable submitted_, finished_;
  std::list<CUstream_st> streams_;  // the default streams first
  std::uint64_t submissions_ = 0;
  cudaError_t fault_ = cudaSuccess;
};

}  // namespace warpdog::cpu
