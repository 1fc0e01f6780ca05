add_library(warpdog_runtime INTERFACE)
add_library(warpdog::runtime ALIAS warpdog_runtime)
target_include_directories(warpdog_runtime INTERFACE include)
target_link_libraries(warpdog_runtime INTERFACE Threads::Threads)

add_library(warpdog_translator STATIC cpu/translate/tokens.cpp cpu/translate/translate.cpp)
add_executable(warpdog-translate cpu/translate/main.cpp)
target_link_libraries(warpdog-translate PRIVATE warpdog_translator)
set_target_properties(warpdog-translate PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

add_library(warpdog_cpu STATIC
  cpu/executor/block.cpp
  cpu/executor/call.cpp
  cpu/executor/device_api.cpp
  cpu/executor/device_calls.cpp
  cpu/executor/event_api.cpp
  cpu/executor/hooks.cpp
  cpu/executor/inspection.cpp
  cpu/executor/kernel_api.cpp
  cpu/executor/line.cpp
  cpu/executor/machine.cpp
  cpu/executor/memory_api.cpp
  cpu/executor/picture.cpp
  cpu/executor/scheduler.cpp
  cpu/executor/shared_memory.cpp
  cpu/executor/stack.cpp
  cpu/executor/stream_api.cpp
  cpu/executor/streams.cpp
  cpu/executor/symbols.cpp
  cpu/executor/witness.cpp)
add_library(warpdog::cpu ALIAS warpdog_cpu)
add_dependencies(warpdog_cpu warpdog-translate)

# The Toolkit's other headers: some are only other names for the runtime's, and the rest say why they are missing.
set(stubs "${CMAKE_CURRENT_BINARY_DIR}/cpu/stubs")
foreach(header cuda.h cuda_runtime_api.h device_launch_parameters.h vector_types.h)
  file(CONFIGURE OUTPUT "${stubs}/${header}" CONTENT "#include <cuda_runtime.h>\n")
endforeach()
foreach(header cooperative_groups.h cub/cub.cuh cuda/atomic cuda/barrier cuda/latch cuda/pipeline cuda/semaphore
               cuda/std/atomic cuda_bf16.h cuda_fp16.h cublas_v2.h curand_kernel.h mma.h
               thrust/device_vector.h thrust/host_vector.h)
  file(CONFIGURE OUTPUT "${stubs}/${header}" @ONLY
       CONTENT "#error \"the CPU executor has no <@header@>; give it another way under #ifdef WARPDOG_CPU\"\n")
endforeach()
target_include_directories(warpdog_cpu PUBLIC cpu/include "${stubs}")
target_link_libraries(warpdog_cpu PUBLIC warpdog::runtime PRIVATE Boost::context backtrace)
# The sanitizers' hooks are the executor's own, so these are no link options.
set(instrumentation
  -fsanitize=thread --param=tsan-distinguish-volatile=1 --param=tsan-instrument-func-entry-exit=0
  -fsanitize-coverage=trace-pc,trace-cmp -fno-optimize-sibling-calls -Wno-tsan -Wno-volatile -Wno-unknown-pragmas)
target_compile_options(warpdog_cpu INTERFACE ${instrumentation} "$<$<NOT:$<CONFIG:Debug,RelWithDebInfo>>:-g1>"
  -no-integrated-cpp "SHELL:-wrapper $<TARGET_FILE:warpdog-translate>" "SHELL:-include cuda_runtime.h")

# The same for builds without CMake.
list(JOIN instrumentation " " instrumentation)
file(CONFIGURE OUTPUT cpu/executor.specs CONTENT "*cc1_options:\n+ @instrumentation@\n" @ONLY)
configure_file(cpu/compiler.in cpu/compiler.in @ONLY)
file(GENERATE OUTPUT "${PROJECT_BINARY_DIR}/bin/warpdog-cpu-c++" INPUT "${CMAKE_CURRENT_BINARY_DIR}/cpu/compiler.in"
     USE_SOURCE_PERMISSIONS)
