// Stands in for the CUDA Toolkit's header when kernels run on the CPU executor.
#pragma once

#define WARPDOG_CPU

#include <warpdog/cpu/library_calls.hpp>

#include <assert.h>
#include <stdio.h>
#include <string.h>

#include <warpdog/cpu/atomics.hpp>
#include <warpdog/cpu/intrinsics.hpp>
#include <warpdog/cpu/maths.hpp>
#include <warpdog/cpu/typed_api.hpp>
