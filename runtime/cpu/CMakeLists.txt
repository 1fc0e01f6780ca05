add_library(warpdog_translator STATIC
  translate/architecture.cpp
  translate/inline_hooks.cpp
  translate/ptx.cpp
  translate/ptx_instructions.cpp
  translate/ptx_operands.cpp
  translate/ptx_syntax.cpp
  translate/tokens.cpp
  translate/translate.cpp)
add_executable(warpdog-translate translate/main.cpp)
add_executable(warpdog::translate ALIAS warpdog-translate)
target_link_libraries(warpdog-translate PRIVATE warpdog_translator)
set_target_properties(warpdog-translate PROPERTIES EXPORT_NAME translate)

add_library(warpdog_cpu STATIC
  executor/activity.cpp
  executor/arrivals.cpp
  executor/asynchronous.cpp
  executor/block.cpp
  executor/call.cpp
  executor/cluster.cpp
  executor/cluster_calls.cpp
  executor/device_api.cpp
  executor/device_calls.cpp
  executor/event_api.cpp
  executor/faults.cpp
  executor/graph_api.cpp
  executor/hooks.cpp
  executor/inspection.cpp
  executor/kernel_api.cpp
  executor/library_calls.cpp
  executor/run_queue.cpp
  executor/machine.cpp
  executor/memory_api.cpp
  executor/memory_digest.cpp
  executor/state_dump.cpp
  executor/scheduler.cpp
  executor/shared_memory.cpp
  executor/stack.cpp
  executor/stream_api.cpp
  executor/streams.cpp
  executor/symbols.cpp
  executor/tickets.cpp
  executor/log_writer.cpp)
add_library(warpdog::cpu ALIAS warpdog_cpu)
set_target_properties(warpdog_cpu PROPERTIES EXPORT_NAME cpu)
add_dependencies(warpdog_cpu warpdog-translate)
if(NOT PROJECT_IS_TOP_LEVEL)
  set_target_properties(warpdog_translator warpdog-translate warpdog_cpu PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

# The Toolkit's other headers: most are only other names for one of ours, and the rest say why they are missing.
set(stubs "${CMAKE_CURRENT_BINARY_DIR}/stubs")
function(stand_in ours)
  foreach(header IN LISTS ARGN)
    file(CONFIGURE OUTPUT "${stubs}/${header}" CONTENT "#include <warpdog/cpu/@ours@.hpp>\n" @ONLY)
  endforeach()
endfunction()
stand_in(runtime cuda.h cuda_profiler_api.h cuda_runtime_api.h device_launch_parameters.h driver_types.h
         vector_functions.h vector_types.h)
stand_in(cooperative_groups cooperative_groups.h)
stand_in(group_algorithms cooperative_groups/memcpy_async.h cooperative_groups/reduce.h cooperative_groups/scan.h)
stand_in(cuda_atomic cuda/atomic cuda/std/atomic)
stand_in(cuda_barrier cuda/barrier cuda/std/barrier)
stand_in(cuda_counters cuda/latch cuda/semaphore cuda/std/latch cuda/std/semaphore)
stand_in(cuda_pipeline cuda/pipeline)
stand_in(cuda_ptx cuda/ptx)
stand_in(memcpy_async cuda_pipeline.h cuda_pipeline_primitives.h)
stand_in(libcudacxx cuda/std/array cuda/std/chrono cuda/std/cstddef cuda/std/cstdint cuda/std/limits cuda/std/type_traits
         cuda/std/utility)
stand_in(half_precision cuda_bf16.h cuda_fp16.h)
foreach(header cub/cub.cuh cublas_v2.h curand_kernel.h mma.h thrust/device_vector.h thrust/host_vector.h)
  file(CONFIGURE OUTPUT "${stubs}/${header}" @ONLY
       CONTENT "#error \"the CPU executor has no <@header@>; give it another way under #ifdef WARPDOG_CPU\"\n")
endforeach()
# As system headers they come after the user's own. The project's own build wants their warnings.
if(NOT PROJECT_IS_TOP_LEVEL)
  set(system SYSTEM)
endif()
target_include_directories(warpdog_cpu ${system} PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include;${stubs}>"
                                                        "$<INSTALL_INTERFACE:lib/warpdog/cpu/include>")
target_compile_features(warpdog_cpu PUBLIC cxx_std_20)
target_compile_definitions(warpdog_cpu PRIVATE WARPDOG_CPU_BUILDING_EXECUTOR)
# The package brings Boost.Context's small archive along, so that its users need no Boost.
target_link_libraries(warpdog_cpu PUBLIC warpdog::runtime
  PRIVATE "$<BUILD_INTERFACE:Boost::context>" "$<INSTALL_INTERFACE:$<INSTALL_PREFIX>/lib/warpdog/cpu/libboost_context.a>" backtrace)
# The sanitizers' hooks are the executor's own, so these are no link options.
set(instrumentation
  -fsanitize=thread --param=tsan-distinguish-volatile=1 --param=tsan-instrument-func-entry-exit=0
  -fsanitize-coverage=trace-pc,trace-cmp -fno-optimize-sibling-calls -Wno-tsan -Wno-volatile -Wno-unknown-pragmas)
# Code that is merged with its like elsewhere would be reported at the wrong line.
list(APPEND instrumentation -fno-crossjumping -fno-tree-tail-merge -fno-ipa-icf)
# These must stay calls, so that <warpdog/cpu/library_calls.hpp> can send them to the executor.
foreach(function memcpy memmove mempcpy memset bcopy bzero strcpy stpcpy strcat strncpy stpncpy strncat)
  list(APPEND instrumentation -fno-builtin-${function})
endforeach()
target_compile_options(warpdog_cpu INTERFACE ${instrumentation} "$<$<NOT:$<CONFIG:Debug,RelWithDebInfo>>:-g1>"
  -no-integrated-cpp "SHELL:-wrapper \"$<TARGET_FILE:warpdog::translate>\"" "SHELL:-include warpdog/cpu/runtime.hpp")

# The same for builds without CMake: one script for the build tree, and one for the package.
list(JOIN instrumentation " " instrumentation)
file(CONFIGURE OUTPUT executor.specs CONTENT "*cc1_options:\n+ @instrumentation@\n" @ONLY)
function(write_compiler path parts headers cuda_headers stubs context)
  file(READ compiler.in script)
  string(CONFIGURE "${script}" script @ONLY)
  file(GENERATE OUTPUT "${path}" CONTENT "${script}"
       FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
endfunction()
if(PROJECT_IS_TOP_LEVEL)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS compiler.in)
  write_compiler("${PROJECT_BINARY_DIR}/bin/warpdog-cpu-c++" "$root/runtime/cpu" "${PROJECT_SOURCE_DIR}/runtime/include"
                 "${CMAKE_CURRENT_SOURCE_DIR}/include" "$parts/stubs" "$<TARGET_FILE:Boost::context>")
  write_compiler(warpdog-cpu-c++ "$root/lib/warpdog/cpu" "$root/include"
                 "$parts/include" "$parts/include" "$parts/libboost_context.a")
endif()
