# The part of nearfield that is tested on Windows, for MinGW and Wine. To add a layer, add its
# folder or its sources, and its tests, below.
cmake_minimum_required(VERSION 3.25)
project(nearfield_windows VERSION 0 LANGUAGES CXX)

set(GOOGLETEST_SOURCE /usr/src/googletest CACHE PATH "GoogleTest's sources")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
set(NEARFIELD_UNITY_BUILD ON)
set(NEARFIELD_WERROR ON)

find_package(Threads REQUIRED)
add_subdirectory(${GOOGLETEST_SOURCE} googletest EXCLUDE_FROM_ALL SYSTEM)

# The layers' own CMake files look for the sources from here.
cmake_path(SET PROJECT_SOURCE_DIR NORMALIZE ${CMAKE_CURRENT_SOURCE_DIR}/../../..)
include(${PROJECT_SOURCE_DIR}/cmake/Layers.cmake)
add_subdirectory(${PROJECT_SOURCE_DIR}/src/base base)
add_subdirectory(${PROJECT_SOURCE_DIR}/src/store store)

set(tests
  support/errors.cc support/temporary.cc
  unit/base/background_test.cc unit/base/platform_test.cc
  unit/store/database_test.cc)
list(TRANSFORM tests PREPEND ${PROJECT_SOURCE_DIR}/tests/cpp/)
add_executable(nearfield_tests ${tests} rename_stand_in.cc)
target_include_directories(nearfield_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests/cpp)
target_link_libraries(nearfield_tests PRIVATE
  nearfield_base nearfield_store ${SQLite3_LIBRARY} GTest::gtest_main)
target_link_options(nearfield_tests PRIVATE -static LINKER:--wrap=__imp_SetFileInformationByHandle)
nearfield_warnings(nearfield_tests)
