# Turns on the project's warnings for a target.
function(nearfield_warnings target)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wconversion;-Wno-sign-conversion>")
  set_target_properties(${target} PROPERTIES COMPILE_WARNING_AS_ERROR ${NEARFIELD_WERROR})
endfunction()

# No automatic fused multiply-add: the compiler could fuse one copy of a loop and not another, and a
# row's score would then depend on which copy computed it.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off>)

# Parsing the standard library is a third of the time that a source takes to compile, so the layers
# share one precompiled header.
file(CONFIGURE OUTPUT standard_library.cc CONTENT "")
add_library(nearfield_standard_library OBJECT ${PROJECT_BINARY_DIR}/standard_library.cc)
set(nearfield_standard_headers
  algorithm array atomic chrono cmath condition_variable deque filesystem functional map memory
  mutex numeric optional span sstream string thread variant vector)
list(TRANSFORM nearfield_standard_headers REPLACE ".+" "$<$<COMPILE_LANGUAGE:CXX>:<\\0$<ANGLE-R>>")
target_precompile_headers(nearfield_standard_library PRIVATE ${nearfield_standard_headers})

function(nearfield_precompile target)
  if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    target_precompile_headers(${target} REUSE_FROM nearfield_standard_library)
  endif()
endfunction()

# A unity build: compiles a target's sources several at a time, so that each template is
# instantiated less often. Names in their anonymous namespaces must then differ.
function(nearfield_unity target)
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ${NEARFIELD_UNITY_BUILD} UNITY_BUILD_BATCH_SIZE 16)
endfunction()

# nearfield_layer(<name> [UNITY] SOURCES <file>... [USES <target>...])
# Adds the object library nearfield_<name>: one layer of the library.
function(nearfield_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer UNITY "" "SOURCES;USES")
  add_library(nearfield_${name} OBJECT ${layer_SOURCES})
  target_include_directories(nearfield_${name} PUBLIC
    ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(nearfield_${name} PUBLIC ${layer_USES})
  nearfield_precompile(nearfield_${name})
  nearfield_warnings(nearfield_${name})
  if(layer_UNITY)
    nearfield_unity(nearfield_${name})
  endif()
endfunction()
