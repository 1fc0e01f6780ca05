add_library(warpdog_runtime INTERFACE)
add_library(warpdog::runtime ALIAS warpdog_runtime)
set_target_properties(warpdog_runtime PROPERTIES EXPORT_NAME runtime)
target_include_directories(warpdog_runtime INTERFACE "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>"
                                                     "$<INSTALL_INTERFACE:include>")
target_link_libraries(warpdog_runtime INTERFACE Threads::Threads)
