// Stands in for the CUDA Toolkit's header when kernels run on the CPU executor.
#pragma once

#define WARPDOG_CPU

#include <warpdog/cpu/host_api.hpp>
#include <warpdog/cpu/intrinsics.hpp>
#include <warpdog/cpu/language.hpp>
