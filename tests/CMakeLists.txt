foreach(name barriers crowds guards sync_usage jobs language launches locks misuse random recovery reductions rounds
             signals tables turns visibility)
  warpdog_add_program(${name} SOURCES programs/${name}.cu)
endforeach()
foreach(name leftovers litmus long_loops pipelines schedules spins)
  warpdog_add_program(${name} SOURCES programs/${name}.cu CPU_ONLY)
endforeach()
foreach(name libraries random_barriers)
  warpdog_add_program(${name} SOURCES programs/${name}.cu ARCH 90a)
endforeach()
warpdog_add_program(visibility_unwatched SOURCES programs/visibility.cu CPU_ONLY)
target_compile_definitions(visibility_unwatched_cpu PRIVATE WARPDOG_UNWATCHED)
# It is started a hundred thousand times.
target_link_options(litmus_cpu PRIVATE -static)
warpdog_add_program(divergence SOURCES programs/divergence.cu programs/divergence_other.cu CHECK_SYNCTHREADS)

find_path(CUTLASS_INCLUDE_DIR cutlass/cutlass.h)
if(CMAKE_CUDA_COMPILER_LOADED)
  add_executable(hangs dumps/hangs.cu)
  add_executable(unwatched programs/unwatched.cu)
  add_executable(sampled programs/sampled.cu)
  add_executable(clusters programs/clusters.cu)
  target_link_libraries(clusters PRIVATE warpdog::runtime)
  set(hopper_programs clusters hangs sampled unwatched)
  if(CUTLASS_INCLUDE_DIR)
    add_executable(pipeline dumps/pipeline.cu)
    target_include_directories(pipeline SYSTEM PRIVATE "${CUTLASS_INCLUDE_DIR}")
    list(APPEND hopper_programs pipeline)
  endif()
  set_target_properties(${hopper_programs} PROPERTIES CUDA_ARCHITECTURES OFF RUNTIME_OUTPUT_DIRECTORY gpu
                        COMPILE_OPTIONS "-lineinfo;--expt-relaxed-constexpr;-gencode=arch=compute_90a,code=sm_90a")
endif()

# The tests themselves need no speed, and compile much faster without it.
add_compile_options(-O0)

add_library(warpdog_harness OBJECT main.cpp system/harness.cpp system/schema.cpp)
set_source_files_properties(main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(warpdog_harness PUBLIC warpdog_formats doctest::doctest)
target_compile_definitions(warpdog_harness PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS WARPDOG_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_executable(warpdog-unit-tests
  unit/bookkeeping.cpp
  unit/decide.cpp
  unit/diagnose.cpp
  unit/interposer.cpp
  unit/machine_code.cpp
  unit/ranks.cpp
  unit/report.cpp
  unit/samples.cpp
  unit/signals.cpp
  unit/translate.cpp
  unit/values.cpp
  unit/wait_rules.cpp)
target_link_libraries(warpdog-unit-tests PRIVATE warpdog_harness warpdog_watch warpdog_translator)

add_executable(warpdog-tests
  system/architectures.cpp
  system/command_line.cpp
  system/daemon.cpp
  system/defaults.cpp
  system/dumps.cpp
  system/examples.cpp
  system/executor.cpp
  system/explore.cpp
  system/formats.cpp
  system/hosts.cpp
  system/interposer.cpp
  system/manual.cpp
  system/matrix.cpp
  system/overdue.cpp
  system/package.cpp
  system/pipelines.cpp
  system/policies.cpp
  system/published.cpp
  system/ranks.cpp
  system/released.cpp
  system/runtime.cpp
  system/sampling.cpp
  system/skips.cpp
  system/socket.cpp
  system/store.cpp
  system/torch.cpp
  system/warnings.cpp
  system/wheel.cpp
  system/wrapper.cpp)
target_link_libraries(warpdog-tests PRIVATE warpdog_harness warpdog_watch)
add_executable(signal_counter programs/signal_counter.cpp)
set_target_properties(signal_counter PROPERTIES RUNTIME_OUTPUT_DIRECTORY cpu)

# A driver with no GPU behind it, and a program that uses it, for the tests of the launch log and the sampler. The
# driver comes in an older version too, and the program with a RUNPATH or an RPATH that names that.
add_library(fake_driver SHARED fake_driver/debugger.cpp fake_driver/driver.cpp ../instrumentation/dump/core.cpp
            ../instrumentation/sass/image.cpp)
add_library(fake_driver_old SHARED fake_driver/driver.cpp)
target_compile_definitions(fake_driver_old PRIVATE FAKE_OLD)
foreach(driver fake_driver fake_driver_old)
  set_target_properties(${driver} PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${driver} UNITY_BUILD OFF)
  target_include_directories(${driver} PRIVATE "${PROJECT_SOURCE_DIR}")
  target_link_libraries(${driver} PRIVATE warpdog::runtime Boost::headers "${LIBELF}")
  target_link_options(${driver} PRIVATE LINKER:-Bsymbolic,--no-undefined)
endforeach()
add_library(fake_debugger SHARED fake_driver/connection.cpp)
set_target_properties(fake_debugger PROPERTIES OUTPUT_NAME cudadebugger SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY fake_debugger)
target_include_directories(fake_debugger PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(fake_debugger PRIVATE warpdog::runtime)
add_dependencies(fake_driver fake_debugger)
add_library(fake_steps OBJECT fake_driver/launches.cpp)
target_compile_options(fake_steps PRIVATE -g)
target_include_directories(fake_steps PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(fake_steps PUBLIC warpdog::runtime ${CMAKE_DL_LIBS})
foreach(program fake_launches fake_runpath fake_rpath)
  add_executable(${program})
  target_link_libraries(${program} PRIVATE fake_steps)
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY fake_driver)
endforeach()
target_link_options(fake_runpath PRIVATE "LINKER:--enable-new-dtags,-rpath,${CMAKE_CURRENT_BINARY_DIR}/fake_driver_old")
target_link_options(fake_rpath PRIVATE "LINKER:--disable-new-dtags,-rpath,${CMAKE_CURRENT_BINARY_DIR}/fake_driver_old")

add_executable(trim-dump dumps/trim.cpp)
target_link_libraries(trim-dump PRIVATE warpdog_instrumentation "${LIBELF}")

# The suite "device" runs once on the CPU executor, and once on the GPU, where it is skipped if there is none.
include("${doctest_DIR}/doctest.cmake")
foreach(suite warpdog-unit-tests warpdog-tests)
  doctest_discover_tests(${suite} EXTRA_ARGS --no-version PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 400)
endforeach()
add_test(NAME "the suite device, on the GPU" COMMAND warpdog-tests --gpu --no-version --duration)
set_tests_properties("the suite device, on the GPU" PROPERTIES SKIP_RETURN_CODE 77 LABELS gpu RUN_SERIAL ON TIMEOUT 1200)
