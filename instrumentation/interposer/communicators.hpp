// NCCL's communicators in this process, as it tells them to its profiler, which the interposer is too.
#pragma once

#include <span>

#include "instrumentation/interposer/log.hpp"

namespace warpdog::interposer {

// Returns how many there was room for.
std::uint32_t list_communicators(std::span<Communicator> into);

}  // namespace warpdog::interposer
