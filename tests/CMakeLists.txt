foreach(name barriers launches locks random recovery signals tables turns visibility)
  warpdog_add_program(${name} SOURCES programs/${name}.cu)
endforeach()
warpdog_add_program(divergence SOURCES programs/divergence.cu programs/divergence_other.cu CHECK_SYNCTHREADS)

# The tests themselves need no speed, and compile much faster without it.
add_compile_options(-O0)

add_executable(warpdog-tests
  main.cpp
  system/command_line.cpp
  system/examples.cpp
  system/harness.cpp
  system/matrix.cpp
  system/policies.cpp
  system/runtime.cpp
  system/socket.cpp
  unit/diagnose.cpp
  unit/report.cpp
  unit/translate.cpp)
target_link_libraries(warpdog-tests PRIVATE warpdog_formats warpdog_translator doctest::doctest)
target_compile_definitions(warpdog-tests PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)

# The suite "device" runs once on the CPU executor, and once on the GPU, where it is skipped if there is none.
include("${doctest_DIR}/doctest.cmake")
doctest_discover_tests(warpdog-tests EXTRA_ARGS --no-version PROPERTIES TIMEOUT 400)
doctest_discover_tests(warpdog-tests TEST_SPEC --test-suite=device TEST_PREFIX "gpu: " EXTRA_ARGS --gpu --no-version
                       PROPERTIES SKIP_RETURN_CODE 77 LABELS gpu RUN_SERIAL ON TIMEOUT 400)
