# warpdog_watch_tests([EXCLUDE REGEX] [OPTIONS OPTION...])
#
# Runs every CTest test of the project under `warpdog run OPTION...`, but for those whose names match REGEX. That
# includes tests that are added later, or discovered at build time. A test must end, so the stall timeout is 30 s
# unless the options give another.
function(warpdog_watch_tests)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "EXCLUDE" "OPTIONS")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "warpdog_watch_tests does not take: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  if(NOT TARGET warpdog::warpdog)
    message(FATAL_ERROR "warpdog_watch_tests needs the warpdog command: set WARPDOG_COMMAND to ON before warpdog is "
                        "fetched or added, or use find_package(warpdog)")
  endif()
  # Of two, the last counts.
  set(options --stall-timeout 30s ${arg_OPTIONS})
  # CTest reads this before the add_test calls that CMake has written.
  string(CONFIGURE [==[
include_guard(GLOBAL)
function(add_test name)
  set(exclude [=[@arg_EXCLUDE@]=])
  set(launcher "")
  if((exclude STREQUAL "" OR NOT name MATCHES "${exclude}") AND NOT ARGV1 STREQUAL "NOT_AVAILABLE")
    set(launcher [=[$<TARGET_FILE:warpdog::warpdog>;run;@options@;--]=])
  endif()
  # By name, since a list would lose empty arguments and split those with semicolons.
  set(arguments "")
  math(EXPR last "${ARGC} - 1")
  foreach(index RANGE 1 ${last})
    string(APPEND arguments " \"\${ARGV${index}}\"")
  endforeach()
  cmake_language(EVAL CODE "_add_test(\"\${name}\" \${launcher} ${arguments})")
endfunction()
]==] script @ONLY)
  file(GENERATE OUTPUT "${CMAKE_BINARY_DIR}/warpdog_watch_tests.cmake" CONTENT "${script}")
  cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL warpdog_watch_tests_under "${CMAKE_SOURCE_DIR}")
endfunction()

# CTest may be started in any directory.
function(warpdog_watch_tests_under directory)
  get_property(others DIRECTORY "${directory}" PROPERTY TEST_INCLUDE_FILES)
  set_property(DIRECTORY "${directory}" PROPERTY TEST_INCLUDE_FILES "${CMAKE_BINARY_DIR}/warpdog_watch_tests.cmake" ${others})
  get_property(children DIRECTORY "${directory}" PROPERTY SUBDIRECTORIES)
  foreach(child IN LISTS children)
    warpdog_watch_tests_under("${child}")
  endforeach()
endfunction()
