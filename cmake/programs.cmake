# warpdog_add_program(NAME SOURCES a.cu ... [ARCH 90] [CHECK_SYNCTHREADS] [CPU_ONLY | GPU_ONLY])
#
# Builds cpu/NAME for the CPU executor and, if CUDA is enabled, gpu/NAME, under the current binary directory. The
# targets are NAME_cpu and NAME_gpu. ARCH builds for that one architecture, and defines __CUDA_ARCH__ on the executor.
function(warpdog_add_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "CHECK_SYNCTHREADS;CPU_ONLY;GPU_ONLY" "ARCH" "SOURCES")
  set(kinds)

  if(NOT arg_GPU_ONLY)
    add_executable(${name}_cpu)
    foreach(source IN LISTS arg_SOURCES)
      # CMake gives a file one language, and this one may be compiled as CUDA too.
      cmake_path(ABSOLUTE_PATH source OUTPUT_VARIABLE path)
      set(wrapper "${CMAKE_CURRENT_BINARY_DIR}/${name}_cpu_sources/${source}.cpp")
      file(CONFIGURE OUTPUT "${wrapper}" CONTENT "#include \"@path@\"\n" @ONLY)
      target_sources(${name}_cpu PRIVATE "${wrapper}")
    endforeach()
    target_link_libraries(${name}_cpu PRIVATE warpdog::cpu)
    if(arg_ARCH)
      string(REGEX MATCH "[0-9]+" number "${arg_ARCH}")
      target_compile_definitions(${name}_cpu PRIVATE __CUDA_ARCH__=${number}0)
    endif()
    list(APPEND kinds cpu)
  endif()

  if(CMAKE_CUDA_COMPILER_LOADED AND NOT arg_CPU_ONLY)
    add_executable(${name}_gpu ${arg_SOURCES})
    target_link_libraries(${name}_gpu PRIVATE warpdog::runtime)
    target_compile_options(${name}_gpu PRIVATE -lineinfo)
    if(arg_ARCH)
      set_target_properties(${name}_gpu PROPERTIES CUDA_ARCHITECTURES OFF)
      target_compile_options(${name}_gpu PRIVATE "-gencode=arch=compute_${arg_ARCH},code=[sm_${arg_ARCH},compute_${arg_ARCH}]")
    endif()
    list(APPEND kinds gpu)
  endif()

  foreach(kind IN LISTS kinds)
    set_target_properties(${name}_${kind} PROPERTIES OUTPUT_NAME ${name} UNITY_BUILD OFF
                                                     RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/${kind}")
    if(arg_CHECK_SYNCTHREADS)
      target_compile_options(${name}_${kind} PRIVATE "SHELL:-include warpdog/check_syncthreads.hpp")
    endif()
  endforeach()
endfunction()
