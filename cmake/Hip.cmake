# hipcc compiles only the kernels, so that the rest keeps the project's compiler. CMake's own HIP
# language does not find Debian's ROCm.
if(NEARFIELD_CUDA)
  message(FATAL_ERROR "HIP takes the place of CUDA: configure with -DNEARFIELD_CUDA=OFF")
endif()

set(NEARFIELD_HIP_ARCHITECTURES "gfx90a;gfx1030" CACHE STRING "AMD GPU architectures")

set(nearfield_rocm_hints ENV ROCM_PATH /opt/rocm)
find_program(NEARFIELD_HIPCC hipcc HINTS ${nearfield_rocm_hints} PATH_SUFFIXES bin)
find_path(NEARFIELD_HIP_INCLUDE_DIR hip/hip_runtime_api.h
  HINTS ${nearfield_rocm_hints} PATH_SUFFIXES include)
find_library(NEARFIELD_HIP_LIBRARY amdhip64 HINTS ${nearfield_rocm_hints} PATH_SUFFIXES lib)
if(NOT NEARFIELD_HIPCC OR NOT NEARFIELD_HIP_INCLUDE_DIR OR NOT NEARFIELD_HIP_LIBRARY)
  message(FATAL_ERROR "nearfield needs ROCm: set ROCM_PATH, or on Debian or Ubuntu:\n"
                      "  sudo apt-get install hipcc libamdhip64-dev")
endif()

set(nearfield_hip_flags
  -x hip -std=c++20 -O3 -fPIC -fno-strict-aliasing -Wno-pass-failed -include hip/hip_runtime.h
  -I${PROJECT_SOURCE_DIR}/include -I${PROJECT_SOURCE_DIR}/src)

# For a build whose kernels never run, as in Cuda.cmake.
if(DEFINED ENV{NEARFIELD_UNOPTIMIZED_KERNELS})
  message(WARNING "The HIP kernels are not optimised, since NEARFIELD_UNOPTIMIZED_KERNELS is set")
  # -O0 would keep the branches for other GPUs, which do not compile. Unrolling is what takes long.
  list(APPEND nearfield_hip_flags -O1 -fno-unroll-loops -mllvm -pragma-unroll-threshold=1)
endif()

# Sets <objects> to the object files that it compiles from <source>...
function(nearfield_compile_hip objects)
  list(TRANSFORM NEARFIELD_HIP_ARCHITECTURES PREPEND --offload-arch= OUTPUT_VARIABLE targets)
  foreach(source ${ARGN})
    cmake_path(GET source STEM name)
    set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.hip.o)
    add_custom_command(OUTPUT ${object}
      COMMAND ${NEARFIELD_HIPCC} ${nearfield_hip_flags} ${targets}
        -MD -MF ${object}.d -MT ${object} -c ${source} -o ${object}
      DEPENDS ${source} DEPFILE ${object}.d VERBATIM)
    list(APPEND compiled ${object})
  endforeach()
  set(${objects} ${compiled} PARENT_SCOPE)
endfunction()
