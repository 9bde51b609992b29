# The header-only library and its package.

set(lt_INCLUDE_DIR ${PROJECT_SOURCE_DIR}/include)
include(${CMAKE_CURRENT_LIST_DIR}/targets.cmake)
# Users see the headers as system headers; this project wants its own warnings.
if(PROJECT_IS_TOP_LEVEL)
  set_target_properties(lt::lt PROPERTIES SYSTEM OFF)
endif()

if(LT_INSTALL)
  include(CMakePackageConfigHelpers)
  set(lt_package_dir ${CMAKE_INSTALL_DATADIR}/cmake/lt)
  configure_package_config_file(${CMAKE_CURRENT_LIST_DIR}/lt-config.cmake.in lt-config.cmake
    INSTALL_DESTINATION ${lt_package_dir} PATH_VARS CMAKE_INSTALL_INCLUDEDIR)
  write_basic_package_version_file(lt-config-version.cmake COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
  install(DIRECTORY include/lt TYPE INCLUDE)
  install(FILES ${PROJECT_BINARY_DIR}/lt-config.cmake ${PROJECT_BINARY_DIR}/lt-config-version.cmake
    ${CMAKE_CURRENT_LIST_DIR}/targets.cmake DESTINATION ${lt_package_dir})
  install(FILES LICENSE TYPE DOC)
endif()
