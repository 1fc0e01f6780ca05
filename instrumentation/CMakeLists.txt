add_library(warpdog_instrumentation STATIC
  board/activity.cpp
  board/copies.cpp
  board/evidence.cpp
  board/inquiry.cpp
  board/kernels.cpp
  board/parties.cpp
  board/roll_call.cpp)
target_include_directories(warpdog_instrumentation PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(warpdog_instrumentation PUBLIC warpdog::runtime Boost::headers fmt::fmt)
