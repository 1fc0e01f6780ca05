// As many samples of a process as it takes to tell slow from dead. That takes seconds, so it has a thread of its own.
#pragma once

#include <future>

#include "instrumentation/sampler/reader.hpp"

namespace warpdog {

struct Examination {
  std::vector<DeviceView> views;  // of the last sample, compared with those before
  std::chrono::steady_clock::time_point resumed;
  std::optional<Gap> failure;  // then the views are the last that were had
};

// It goes on from `earlier`. The thread ends by itself, whether or not anybody waits for it.
std::future<Examination> examine(std::shared_ptr<sampler::Reader> reader, Examination earlier, sampler::Depth depth);

}  // namespace warpdog
