# Installs the library, its headers and its CMake package, as the component "development", and
# nearfield-server as "server". The Python wheel takes only the component "python".

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(nearfield_package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/nearfield)

install(TARGETS nearfield EXPORT nearfieldTargets
  ARCHIVE COMPONENT development
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/nearfield TYPE INCLUDE COMPONENT development)
if(NEARFIELD_SEMANTICS)
  install(TARGETS nearfield_semantics EXPORT nearfieldTargets ARCHIVE COMPONENT development)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/semantics/include/nearfield
    TYPE INCLUDE COMPONENT development)
endif()
if(NEARFIELD_SERVER)
  install(TARGETS nearfield_server EXPORT nearfieldTargets ARCHIVE COMPONENT development)
  install(TARGETS nearfield_serve RUNTIME COMPONENT server)
endif()
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE ${PROJECT_SOURCE_DIR}/NOTICE
  TYPE DOC COMPONENT development)
install(EXPORT nearfieldTargets NAMESPACE nearfield::
  DESTINATION ${nearfield_package_dir} COMPONENT development)

configure_package_config_file(
  ${CMAKE_CURRENT_LIST_DIR}/nearfieldConfig.cmake.in ${PROJECT_BINARY_DIR}/nearfieldConfig.cmake
  INSTALL_DESTINATION ${nearfield_package_dir})
# Later releases keep the source compatibility of earlier ones.
write_basic_package_version_file(${PROJECT_BINARY_DIR}/nearfieldConfigVersion.cmake
  COMPATIBILITY SameMajorVersion)
install(
  FILES ${PROJECT_BINARY_DIR}/nearfieldConfig.cmake
        ${PROJECT_BINARY_DIR}/nearfieldConfigVersion.cmake
        ${CMAKE_CURRENT_LIST_DIR}/TextLibraries.cmake
  DESTINATION ${nearfield_package_dir} COMPONENT development)

# The examples are the outside project that tests the package.
if(NEARFIELD_BUILD_EXAMPLES)
  add_test(NAME package.ServesAnOutsideProject
    COMMAND ${CMAKE_COMMAND}
      -Dbuild_dir=${PROJECT_BINARY_DIR}
      -Dsource_dir=${PROJECT_SOURCE_DIR}
      -Dconfig=$<CONFIG>
      -Dgenerator=${CMAKE_GENERATOR}
      -Dcompiler=${CMAKE_CXX_COMPILER}
      -Dflags=${CMAKE_CXX_FLAGS}
      -Dhwy_dir=${hwy_DIR}
      -Dsimdjson_dir=${simdjson_DIR}
      -P ${CMAKE_CURRENT_LIST_DIR}/TestPackage.cmake)
endif()
