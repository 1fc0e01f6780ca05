add_library(warpdog_instrumentation STATIC
  board/activity.cpp
  board/copies.cpp
  board/evidence.cpp
  board/habits.cpp
  board/history.cpp
  board/inquiry.cpp
  board/kernels.cpp
  board/pace.cpp
  board/parties.cpp
  board/roll_call.cpp
  dump/core.cpp
  dump/dump.cpp
  dump/flow.cpp
  dump/listing.cpp
  dump/nvdisasm.cpp
  dump/places.cpp
  dump/room.cpp
  dump/threads.cpp
  executor/reader.cpp
  launches/reader.cpp
  phrases.cpp
  room.cpp
  states/block_waits.cpp
  states/polls.cpp
  states/states.cpp)
target_include_directories(warpdog_instrumentation PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(warpdog_instrumentation PUBLIC warpdog::runtime Boost::headers fmt::fmt PRIVATE "${LIBELF}")

if(WARPDOG_SANITIZE)
  target_compile_options(warpdog_instrumentation PUBLIC -fsanitize=${WARPDOG_SANITIZE} -fno-sanitize-recover=all -Wno-tsan)
  target_link_options(warpdog_instrumentation PUBLIC -fsanitize=${WARPDOG_SANITIZE})
endif()

# The stand-in needs the driver under a name of its own. This empty library gives the linker that name.
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_library(warpdog-driver SHARED "${CMAKE_CURRENT_BINARY_DIR}/empty.cpp")

add_library(warpdog_stand_in SHARED launches/stand_in.cpp launches/tracker.cpp)
target_include_directories(warpdog_stand_in PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(warpdog_stand_in PRIVATE warpdog::runtime warpdog-driver ${CMAKE_DL_LIBS})
# A vector load of a launch's arguments has to wait for their stores.
target_compile_options(warpdog_stand_in PRIVATE -fno-plt -fno-tree-slp-vectorize)
# It is loaded into programs that may bring an older C++ library, and its thread outlives any dlclose.
target_link_options(warpdog_stand_in PRIVATE -static-libstdc++ "LINKER:--no-as-needed,--exclude-libs,ALL,-z,nodelete"
                    "LINKER:--version-script,${CMAKE_CURRENT_SOURCE_DIR}/launches/exports.map")
set_target_properties(warpdog_stand_in PROPERTIES OUTPUT_NAME cuda SOVERSION 1 SKIP_BUILD_RPATH ON UNITY_BUILD ON CXX_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/warpdog")
