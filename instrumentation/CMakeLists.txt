add_library(warpdog_model STATIC model/site.cpp model/sm_resources.cpp)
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
  board/primitives.cpp
  board/progress_clock.cpp
  board/reader.cpp
  board/roll_call.cpp
  board/round.cpp
  board/sync_usage.cpp
  dump/core.cpp
  dump/reader.cpp
  dump/threads.cpp
  executor/reader.cpp
  interposer/reader.cpp
  sass/control_flow_graph.cpp
  sass/image.cpp
  sass/listing.cpp
  sass/nvdisasm.cpp
  sass/places.cpp
  system/files.cpp
  system/spawn.cpp)
target_link_libraries(warpdog_instrumentation PUBLIC warpdog_model warpdog::runtime fmt::fmt PRIVATE "${LIBELF}")

# The interposer needs the driver under a name of its own. This empty library gives the linker that name.
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_library(warpdog-driver SHARED "${CMAKE_CURRENT_BINARY_DIR}/empty.cpp")

add_library(warpdog_interposer SHARED interposer/hooks.cpp interposer/tracker.cpp)
target_include_directories(warpdog_interposer PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(warpdog_interposer PRIVATE warpdog::runtime warpdog-driver ${CMAKE_DL_LIBS})
# A vector load of a launch's arguments has to wait for their stores.
target_compile_options(warpdog_interposer PRIVATE -fno-plt -fno-tree-slp-vectorize)
# It is loaded into programs that may bring an older C++ library, and its thread outlives any dlclose.
target_link_options(warpdog_interposer PRIVATE -static-libstdc++ "LINKER:--no-as-needed,--exclude-libs,ALL,-z,nodelete"
                    "LINKER:--version-script,${CMAKE_CURRENT_SOURCE_DIR}/interposer/exports.map")
set_target_properties(warpdog_interposer PROPERTIES OUTPUT_NAME cuda SOVERSION 1 SKIP_BUILD_RPATH ON UNITY_BUILD ON CXX_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/warpdog")
