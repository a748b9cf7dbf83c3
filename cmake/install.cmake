include(CMakePackageConfigHelpers)

foreach(header IN LISTS public_headers)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES "${header}" DESTINATION "include/lvzoo/${folder}")
endforeach()

# CMake would otherwise pad the built program's path with empty entries, each of which means the current folder.
set_target_properties(lvzoo_program PROPERTIES INSTALL_RPATH "$ORIGIN/../lib" INSTALL_RPATH_USE_LINK_PATH ON
                                               BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS lvzoo_program DESTINATION bin)
install(TARGETS lvzoo EXPORT lvzoo DESTINATION lib)
install(EXPORT lvzoo NAMESPACE lvzoo:: FILE targets.cmake DESTINATION lib/cmake/lvzoo)

configure_file(cmake/lvzooConfig.cmake.in lvzooConfig.cmake @ONLY)
write_basic_package_version_file(lvzooConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/lvzooConfig.cmake" "${PROJECT_BINARY_DIR}/lvzooConfigVersion.cmake"
              cmake/dependencies.cmake DESTINATION lib/cmake/lvzoo)
install(FILES LICENSE README.md environment.yml DESTINATION share/lvzoo)
install(FILES train/data/digits/README.md DESTINATION share/lvzoo RENAME DIGITS.md)
install(DIRECTORY docs DESTINATION share/lvzoo)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  include(CPack)
endif()
