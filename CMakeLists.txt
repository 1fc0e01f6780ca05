cmake_minimum_required(VERSION 3.22)
project(warpdog VERSION 0.1.0 LANGUAGES CXX)

option(WARPDOG_GPU "Build the GPU programs, if there is a CUDA compiler" ON)
option(WARPDOG_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# At -O3, GCC 12 warns about copies in std::string that cannot happen.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Most of the time of a build, and of clang-tidy, goes into the libraries' headers, so files are compiled in batches.
set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile source files in batches")
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)

if(WARPDOG_GPU)
  include(CheckLanguage)
  check_language(CUDA)
endif()
if(WARPDOG_GPU AND CMAKE_CUDA_COMPILER)
  if(NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES "75-virtual;90-real" CACHE STRING "GPU architectures")
  endif()
  set(CMAKE_CUDA_STANDARD 17)
  enable_language(CUDA)
endif()

# GCC 12 sees a dangling pointer in every std::set::swap.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wno-missing-field-initializers;-Wno-dangling-pointer>"
                    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra>")
if(WARPDOG_WERROR)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Werror>" "$<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>")
endif()

find_package(Threads REQUIRED)
set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.74 REQUIRED COMPONENTS context)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)
find_package(doctest REQUIRED)
find_library(LIBELF elf REQUIRED)

include(cmake/programs.cmake)
enable_testing()

add_subdirectory(runtime)
add_subdirectory(instrumentation)
add_subdirectory(daemon)
add_subdirectory(tools)
add_subdirectory(examples)
add_subdirectory(tests)
