# Settings for a build of warpdog by itself, which a project that includes it does not get.
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# At -O3, GCC 12 warns about copies in std::string that cannot happen.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Most of the time of a build, and of clang-tidy, goes into the libraries' headers, so files are compiled in batches.
set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile source files in batches")
set(CMAKE_UNITY_BUILD_BATCH_SIZE 32)

if(WARPDOG_TESTS AND WARPDOG_GPU)
  include(CheckLanguage)
  check_language(CUDA)
endif()
if(WARPDOG_TESTS AND WARPDOG_GPU AND CMAKE_CUDA_COMPILER)
  if(NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES "75-virtual;90-real" CACHE STRING "GPU architectures")
  endif()
  set(CMAKE_CUDA_STANDARD 17)
  enable_language(CUDA)
  # A build that gives up the kernels' speed for its own has no use for optimised host code around them.
  if(CMAKE_CUDA_FLAGS MATCHES "--Ofast-compile=max")
    set(CMAKE_CUDA_FLAGS_RELEASE -DNDEBUG)
  endif()
endif()

# GCC 12 sees a dangling pointer in every std::set::swap.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wno-missing-field-initializers;-Wno-dangling-pointer>"
                    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra>")
if(WARPDOG_WERROR)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Werror>" "$<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>")
endif()
