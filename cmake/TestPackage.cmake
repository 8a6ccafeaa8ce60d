# Shows that an installed copy stands alone. Installs a build in a temporary folder, moves it, then
# builds and runs a copy of the search example against it. Install.cmake registers this script as a
# test and passes its variables. A failure leaves the folder behind, to be looked at.
cmake_minimum_required(VERSION 3.25)

function(run)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

# Fails if `file` has an absolute path into the checkout or the build tree.
function(refuse_our_paths file)
  file(READ ${file} text)
  string(REGEX MATCHALL "[\"; ]/[^\";>\n]+" paths "${text}")
  list(TRANSFORM paths REPLACE "^[\" ]" "")
  foreach(path IN LISTS paths)
    cmake_path(IS_PREFIX source_dir "${path}" in_checkout)
    cmake_path(IS_PREFIX build_dir "${path}" in_build)
    if(in_checkout OR in_build)
      message(FATAL_ERROR "${file} refers to ${path}, which is not part of an installed copy")
    endif()
  endforeach()
endfunction()

execute_process(COMMAND mktemp -d -t nearfield-package.XXXXXX
  OUTPUT_VARIABLE scratch OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
set(prefix ${scratch}/moved)

run(${CMAKE_COMMAND} --install ${build_dir} --config "${config}"
  --prefix ${scratch}/installed --component development)
file(RENAME ${scratch}/installed ${prefix})
file(GLOB_RECURSE package_files ${prefix}/*.cmake)
foreach(file IN LISTS package_files)
  refuse_our_paths(${file})
endforeach()

# The example uses only part of the library. Linking all of it shows that the package also names
# what the rest depends on.
file(COPY ${source_dir}/examples/ DESTINATION ${scratch}/project)
file(APPEND ${scratch}/project/CMakeLists.txt [[
set_target_properties(example_search PROPERTIES
  LINK_LIBRARY_OVERRIDE "WHOLE_ARCHIVE,nearfield::nearfield")
]])

run(${CMAKE_CTEST_COMMAND} --build-and-test ${scratch}/project ${scratch}/build
  --build-generator ${generator}
  --build-target example_search
  --build-options
    -DCMAKE_PREFIX_PATH=${prefix}
    -DCMAKE_CXX_COMPILER=${compiler}
    -DCMAKE_CXX_FLAGS=${flags}
    -Dhwy_DIR=${hwy_dir}
    -Dsimdjson_DIR=${simdjson_dir}
  --test-command example_search)

load_cache(${scratch}/build READ_WITH_PREFIX found_ nearfield_DIR)
cmake_path(IS_PREFIX prefix ${found_nearfield_DIR} NORMALIZE found_ours)
if(NOT found_ours)
  message(FATAL_ERROR "find_package(nearfield) took another copy: ${found_nearfield_DIR}")
endif()

file(REMOVE_RECURSE ${scratch})
