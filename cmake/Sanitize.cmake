# Shortens the preset "sanitize", which names this file in CMAKE_PROJECT_INCLUDE. All of the product
# keeps both sanitizers.
function(nearfield_shorten_sanitized_tests)
  # These layers have no inner loops, and take twice as long to compile at -O1.
  foreach(target runtime store index collection semantics)
    if(TARGET nearfield_${target})
      target_compile_options(nearfield_${target} PRIVATE -Og)
    endif()
  endforeach()
  # The tests run only the best instruction set that this machine has.
  set_source_files_properties(src/backends/cpu/kernels.cc DIRECTORY src/backends/cpu PROPERTIES
    COMPILE_OPTIONS "-march=native;-DHWY_COMPILE_ONLY_STATIC" SKIP_PRECOMPILE_HEADERS ON)
  foreach(target conformance tests)
    target_compile_options(nearfield_${target} PRIVATE -fno-sanitize=undefined)
  endforeach()
  # Sanitizing the tests' reference implementation would take half of the tests' time.
  set_property(SOURCE tests/cpp/support/oracle.cc tests/cpp/support/vectors.cc DIRECTORY tests/cpp
    PROPERTY COMPILE_OPTIONS -O2 -fno-sanitize=all -U_GLIBCXX_ASSERTIONS)
endfunction()
cmake_language(DEFER CALL nearfield_shorten_sanitized_tests)

# Link the sanitizers statically: as shared libraries they would look up thread-local data at every
# switch between the emulator's fibers, which is slow.
add_link_options("$<$<CXX_COMPILER_ID:GNU>:-static-libasan;-static-libubsan>")
