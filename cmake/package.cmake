# What `cmake --install` and CPack give. Every part finds the others by relative paths, so the tree can be moved.
include(CMakePackageConfigHelpers)
set(cpu "${PROJECT_BINARY_DIR}/runtime/cpu")

# For the wheel, the libraries that a machine may lack. Its programs look for them there, and otherwise find the system's.
set_target_properties(warpdog PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/warpdog/bundled")
# Unlike a RUNPATH, an RPATH also serves the libraries that those need.
target_link_options(warpdog PRIVATE LINKER:--disable-new-dtags)
install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "$<TARGET_FILE:warpdog>" RESOLVED_DEPENDENCIES_VAR libraries
       PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|z|gcc_s|stdc\\+\\+)\\.so")
  set(bundled "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/lib/warpdog/bundled")
  file(MAKE_DIRECTORY "${bundled}")
  foreach(library IN LISTS libraries)
    cmake_path(GET library FILENAME name)
    file(COPY_FILE "${library}" "${bundled}/${name}")
  endforeach()
]] COMPONENT bundled EXCLUDE_FROM_ALL)

install(TARGETS warpdog warpdog_runtime EXPORT warpdog RUNTIME DESTINATION bin)
install(DIRECTORY runtime/include/ DESTINATION include)
install(TARGETS warpdog_interposer LIBRARY DESTINATION lib/warpdog NAMELINK_SKIP)
install(TARGETS warpdog-sampler RUNTIME DESTINATION lib/warpdog)
install(FILES tools/cli/warpdog.service DESTINATION lib/systemd/user)

install(TARGETS warpdog_cpu warpdog-translate EXPORT warpdog DESTINATION lib/warpdog/cpu)
install(FILES "${cpu}/executor.specs" "$<TARGET_FILE:Boost::context>" DESTINATION lib/warpdog/cpu)
install(DIRECTORY runtime/cpu/include/ "${cpu}/stubs/" DESTINATION lib/warpdog/cpu/include)
install(PROGRAMS "${cpu}/warpdog-cpu-c++" DESTINATION bin)

write_basic_package_version_file(warpdog-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT warpdog NAMESPACE warpdog:: FILE warpdog-targets.cmake DESTINATION lib/cmake/warpdog)
install(FILES cmake/warpdog-config.cmake cmake/programs.cmake cmake/watch_tests.cmake
              "${PROJECT_BINARY_DIR}/warpdog-config-version.cmake" DESTINATION lib/cmake/warpdog)

install(FILES README.md CHANGELOG.md LICENSE DESTINATION share/doc/warpdog)
install(DIRECTORY docs DESTINATION share/doc/warpdog)

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The warpdog authors")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# The interposer names a library that is only made at run time, as a link to the driver.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS "${PROJECT_BINARY_DIR}/instrumentation")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "g++ (>= 4:12)")
include(CPack)
