option(NEARFIELD_BUILD_EMULATOR "Run the GPU kernels' tests on the CPU as well" OFF)
option(NEARFIELD_BUILD_FUZZERS "Build the fuzzers, as scripts/fuzz does; needs Clang" OFF)

find_package(GTest REQUIRED)

add_subdirectory(cpp)
add_subdirectory(fuzz)
if(NEARFIELD_CUDA)
  add_subdirectory(cuda_stand_in)
endif()
if(NEARFIELD_BUILD_EMULATOR)
  add_subdirectory(emulator)
endif()
