# Gives warpdog::runtime, warpdog::cpu, the command as warpdog::warpdog, warpdog_add_program and warpdog_watch_tests.
include(CMakeFindDependencyMacro)
# Threads cannot be looked for in a project whose only language is CUDA.
enable_language(CXX)
find_dependency(Threads)
include("${CMAKE_CURRENT_LIST_DIR}/warpdog-targets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/programs.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/watch_tests.cmake")
