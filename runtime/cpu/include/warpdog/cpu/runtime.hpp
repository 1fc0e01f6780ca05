// All that <cuda_runtime.h> stands for on the CPU executor. The compiler includes it first, under this name, which no
// header of the user's can hide.
#pragma once

#define WARPDOG_CPU

// The guards of the Toolkit's headers, which other headers test.
#define __CUDA_RUNTIME_H__
#define __CUDA_RUNTIME_API_H__
#define __DRIVER_TYPES_H__
#define __VECTOR_TYPES_H__

#include <warpdog/cpu/library_calls.hpp>

#include <assert.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include <warpdog/cpu/atomics.hpp>
#include <warpdog/cpu/graph_api.hpp>
#include <warpdog/cpu/intrinsics.hpp>
#include <warpdog/cpu/maths.hpp>
#include <warpdog/cpu/ptx.hpp>
#include <warpdog/cpu/typed_api.hpp>

// For the translator, which sees no macros.
#ifdef __CUDA_ARCH__
namespace warpdog::cpu::has_architecture {}
#endif
