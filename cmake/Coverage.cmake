# The build that scripts/coverage.py measures, which names this file in CMAKE_PROJECT_INCLUDE.
#
# gcov derives some counts from others, so an increment lost to a race can make a line that never
# ran look covered. Counters are therefore atomic, and only the product's own functions have them.
# -fstack-reuse=none keeps gcov from attributing exception clean-up code to lines that only declare
# constants, which would then count as not run.
add_compile_options(
  --coverage -fprofile-update=atomic -fstack-reuse=none -DNDEBUG
  "-fprofile-filter-files=/(include/nearfield|src|python/bindings)/")
add_link_options(--coverage)

# Optimisation merges lines, so only the targets with inner loops are optimised. -fno-early-inlining
# gives each function its counters before it is inlined.
function(nearfield_optimise_inner_loops)
  foreach(target cpu emulator emulator_host emulator_kernels_32 emulator_kernels_64 test_support)
    target_compile_options(nearfield_${target} PRIVATE -O1 -fno-early-inlining)
    set_property(TARGET nearfield_${target} PROPERTY DISABLE_PRECOMPILE_HEADERS ON)
  endforeach()
  foreach(target conformance tests)
    target_compile_options(nearfield_${target} PRIVATE -O0)
  endforeach()
  set_property(SOURCE tests/cpp/support/child.cc DIRECTORY tests/cpp
    PROPERTY COMPILE_DEFINITIONS NEARFIELD_COVERAGE)
endfunction()
cmake_language(DEFER CALL nearfield_optimise_inner_loops)
