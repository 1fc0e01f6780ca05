add_library(warpdog_formats STATIC shell.cpp text.cpp)
target_link_libraries(warpdog_formats PUBLIC warpdog_daemon)

add_executable(warpdog
  child.cpp
  driver_hook.cpp
  explore/explore.cpp
  explore/shrink.cpp
  explore/space.cpp
  explore/trials.cpp
  findings.cpp
  gpus.cpp
  main.cpp
  run.cpp)
add_dependencies(warpdog warpdog_stand_in)
target_link_libraries(warpdog PRIVATE warpdog_formats CLI11::CLI11 ${CMAKE_DL_LIBS})
target_compile_definitions(warpdog PRIVATE WARPDOG_VERSION="${PROJECT_VERSION}")
set_target_properties(warpdog PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

warpdog_add_program(barrier_bench SOURCES bench/barrier.cu GPU_ONLY)
warpdog_add_program(executor_bench SOURCES bench/executor.cu CPU_ONLY)
warpdog_add_program(verdict_bench SOURCES bench/verdict.cu GPU_ONLY)
warpdog_add_program(launch_bench SOURCES bench/launch.cu GPU_ONLY)
