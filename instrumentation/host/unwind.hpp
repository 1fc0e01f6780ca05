// Native frames, from copies of a process's stacks and the files that it has mapped. The process is not touched.
#pragma once

#include <map>
#include <memory>
#include <span>

#include "instrumentation/host/records.hpp"
#include "instrumentation/model/host.hpp"

struct Dwfl;

namespace warpdog::host {

class Unwinder {
 public:
  // `maps` is the text of /proc/PID/maps.
  explicit Unwinder(std::string maps);
  Unwinder(const Unwinder&) = delete;
  Unwinder& operator=(const Unwinder&) = delete;
  ~Unwinder();

  // An address within each call, innermost first. `stack` begins at the stack pointer.
  std::vector<std::uint64_t> calls_in(const Registers& registers, std::string_view stack);
  // With a frame for each inlined call too.
  std::vector<Frame> frames_at(std::span<const std::uint64_t> calls);

  struct Thread;

 private:
  Dwfl* session_;
  std::unique_ptr<Thread> thread_;
  std::map<std::uint64_t, std::vector<Frame>> known_;
};

}  // namespace warpdog::host
