// Stands in for the CUDA Toolkit's header when kernels run on the CPU executor.
#pragma once

#include <warpdog/cpu/runtime.hpp>
