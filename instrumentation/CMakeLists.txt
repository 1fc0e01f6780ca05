add_library(warpdog_model STATIC model/host.cpp model/site.cpp model/sm_resources.cpp)
target_include_directories(warpdog_model PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(warpdog_model PUBLIC Boost::headers)
if(WARPDOG_SANITIZE)
  target_compile_options(warpdog_model PUBLIC -fsanitize=${WARPDOG_SANITIZE} -fno-sanitize-recover=all -Wno-tsan)
  target_link_options(warpdog_model PUBLIC -fsanitize=${WARPDOG_SANITIZE})
endif()

add_library(warpdog_instrumentation STATIC
  board/copies.cpp
  board/history.cpp
  board/launches.cpp
  board/pace.cpp
  board/paths.cpp
  board/primitives.cpp
  board/progress_clock.cpp
  board/reader.cpp
  board/roll_call.cpp
  board/round.cpp
  board/sync_usage.cpp
  dump/core.cpp
  dump/programs.cpp
  dump/reader.cpp
  dump/signals.cpp
  dump/threads.cpp
  dump/words.cpp
  executor/reader.cpp
  host/reader.cpp
  host/unwind.cpp
  interposer/reader.cpp
  nccl/ras.cpp
  sampler/batch.cpp
  sampler/client.cpp
  sampler/reader.cpp
  sampler/values.cpp
  sass/call_sites.cpp
  sass/control_flow_graph.cpp
  sass/data_flow.cpp
  sass/effects.cpp
  sass/image.cpp
  sass/listing.cpp
  sass/nvdisasm.cpp
  sass/operations.cpp
  sass/places.cpp
  sass/value.cpp
  sass/ways_out.cpp
  system/files.cpp
  system/spawn.cpp)
target_link_libraries(warpdog_instrumentation PUBLIC warpdog_model warpdog::runtime fmt::fmt
                      PRIVATE "${LIBDW}" "${LIBELF}" nlohmann_json::nlohmann_json)

# The interposer needs the driver under a name of its own. This empty library gives the linker that name.
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_library(warpdog-driver SHARED "${CMAKE_CURRENT_BINARY_DIR}/empty.cpp")

add_library(warpdog_interposer SHARED
  interposer/communicators.cpp
  interposer/exports.cpp
  interposer/hang_up.cpp
  interposer/helper.cpp
  interposer/hooks.cpp
  interposer/known_kernels.cpp
  interposer/monitor.cpp
  interposer/own_driver.cpp
  interposer/python_stacks.cpp
  interposer/stacks.cpp
  interposer/tracker.cpp)
target_include_directories(warpdog_interposer PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(warpdog_interposer PRIVATE warpdog::runtime warpdog-driver ${CMAKE_DL_LIBS})
# It is loaded into programs that may bring an older C++ library, and its threads outlive any dlclose. It edits its own
# symbols, for which it needs their count and a page with no code.
target_link_options(warpdog_interposer PRIVATE -static-libstdc++ "LINKER:--no-as-needed,--exclude-libs,ALL,-z,nodelete"
                    "LINKER:--hash-style=both,-z,separate-code,--gc-sections"
                    "LINKER:--version-script,${CMAKE_CURRENT_SOURCE_DIR}/interposer/exports.map")
set_target_properties(warpdog_interposer PROPERTIES OUTPUT_NAME cuda SOVERSION 1 SKIP_BUILD_RPATH ON UNITY_BUILD ON CXX_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/warpdog")

add_executable(warpdog-sampler sampler/debugger.cpp sampler/main.cpp sampler/opening.cpp)
target_include_directories(warpdog-sampler PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(warpdog-sampler PRIVATE warpdog::runtime ${CMAKE_DL_LIBS})
foreach(function connect send recv)
  target_link_options(warpdog-sampler PRIVATE "LINKER:--export-dynamic-symbol=${function}")
endforeach()
set_target_properties(warpdog-sampler PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/warpdog")
