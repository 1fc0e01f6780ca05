// The watchdog's end of one sampler. The program's devices stand still from `attach` until `release`.
#pragma once

#include <atomic>
#include <filesystem>
#include <vector>

#include <warpdog/detail/descriptor.hpp>

#include "instrumentation/model/gap.hpp"
#include "instrumentation/sampler/requests.hpp"

namespace warpdog::sampler {

// Where the interposer and the sampler are installed.
std::filesystem::path parts_directory();

// As its launch log tells.
struct Target {
  std::string helper;
  std::filesystem::path driver;
};

struct NoSample : std::exception {
  explicit NoSample(Gap its_reason) : reason(std::move(its_reason)) {}

  Gap reason;
};

using Answer = std::vector<char>;

// All throw NoSample, also once `is_called_off`.
class Client {
 public:
  Client(const Target& target, const std::atomic<bool>& is_called_off);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  void await_turn();
  // A bit for each device that has been stopped.
  api::U64 attach();
  Answer ask(const Request& request);
  // Returns when the devices run again.
  void release();

 private:
  void receive(void* into, std::size_t size, Gap::Kind if_late, std::chrono::nanoseconds patience = longest_answer);

  const std::atomic<bool>& is_called_off_;
  detail::descriptor socket_;
  pid_t id_ = 0;
};

}  // namespace warpdog::sampler
