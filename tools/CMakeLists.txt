# The web page is one string, with its style and script inside.
set(page_parts html css js)
foreach(part IN LISTS page_parts)
  file(READ formats/page/page.${part} page_${part})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS formats/page/page.${part})
endforeach()
string(CONFIGURE "${page_html}" page @ONLY)
file(CONFIGURE OUTPUT page.inc CONTENT "R\"page(@page@)page\"" @ONLY)

add_library(warpdog_formats STATIC
  formats/formats.cpp
  formats/github.cpp
  formats/html.cpp
  formats/junit.cpp
  formats/sarif.cpp
  formats/text.cpp
  cli/post_mortem.cpp
  cli/shell.cpp
  cli/table.cpp)
target_include_directories(warpdog_formats PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_compile_definitions(warpdog_formats PUBLIC WARPDOG_VERSION="${PROJECT_VERSION}" BOOST_BIND_GLOBAL_PLACEHOLDERS)
target_link_libraries(warpdog_formats PUBLIC warpdog_report)

add_executable(warpdog
  cli/archive.cpp
  cli/ask.cpp
  cli/child.cpp
  cli/cuda_gdb.cpp
  cli/doctor.cpp
  cli/driver_hook.cpp
  cli/env.cpp
  cli/findings.cpp
  cli/gpus.cpp
  cli/input.cpp
  cli/keeper.cpp
  cli/leftovers.cpp
  cli/main.cpp
  cli/options.cpp
  cli/reports.cpp
  cli/run.cpp
  cli/serve.cpp
  cli/top.cpp
  explore/explore.cpp
  explore/shrink.cpp
  explore/space.cpp
  explore/trials.cpp)
add_executable(warpdog::warpdog ALIAS warpdog)
add_dependencies(warpdog warpdog_interposer warpdog-sampler)
target_link_libraries(warpdog PRIVATE warpdog_watch warpdog_formats CLI11::CLI11 ZLIB::ZLIB ${CMAKE_DL_LIBS})
set_target_properties(warpdog PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
# Nothing here is hot, and this code takes longer to optimise than all the rest.
target_compile_options(warpdog_formats PRIVATE -Og)
target_compile_options(warpdog PRIVATE -Og)
