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
  cpu/executor/device_api.cpp
  cpu/executor/device_calls.cpp
  cpu/executor/hooks.cpp
  cpu/executor/kernel_api.cpp
  cpu/executor/machine.cpp
  cpu/executor/memory_api.cpp
  cpu/executor/scheduler.cpp
  cpu/executor/shared_memory.cpp
  cpu/executor/stream_api.cpp
  cpu/executor/streams.cpp)
add_library(warpdog::cpu ALIAS warpdog_cpu)
add_dependencies(warpdog_cpu warpdog-translate)
target_include_directories(warpdog_cpu PUBLIC cpu/include)
target_link_libraries(warpdog_cpu PUBLIC warpdog::runtime PRIVATE Boost::context backtrace)
# The sanitizers' hooks are the executor's own, so these are no link options.
target_compile_options(warpdog_cpu INTERFACE
  -no-integrated-cpp "SHELL:-wrapper $<TARGET_FILE:warpdog-translate>" "SHELL:-include cuda_runtime.h"
  -fsanitize=thread --param=tsan-distinguish-volatile=1 --param=tsan-instrument-func-entry-exit=0
  -fsanitize-coverage=trace-pc -Wno-tsan -Wno-unknown-pragmas)
