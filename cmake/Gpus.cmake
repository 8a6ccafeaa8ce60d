# Finds out which GPUs this machine has, and which CUDA architectures a build needs. The functions
# change nothing but their <result>.

# Sets <result> to whether Vulkan could find a hardware GPU here. On Linux, a driver reaches its GPU
# through one of these device files: DRM's, NVIDIA's, Jetson's, WSL's, Mali's or Adreno's.
function(nearfield_find_any_gpu result)
  file(GLOB files
    /dev/dri/renderD* /dev/nvidia[0-9]* /dev/nvgpu /dev/nvhost-gpu /dev/dxg /dev/mali* /dev/kgsl*)
  if(files OR NOT CMAKE_HOST_LINUX)
    set(${result} ON PARENT_SCOPE)
  else()
    set(${result} OFF PARENT_SCOPE)
  endif()
endfunction()

# Sets <result> to the compute capability of each NVIDIA GPU here, such as "8.6;9.0". It is
# "unknown" for a GPU that nvidia-smi does not describe, as on an older Jetson.
function(nearfield_find_nvidia_gpus result)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
    OUTPUT_VARIABLE output RESULT_VARIABLE status ERROR_QUIET)
  file(GLOB files /dev/nvidia[0-9]* /dev/nvgpu /dev/nvhost-gpu)
  set(gpus "")
  if(status EQUAL 0)
    string(REGEX MATCHALL "[^\r\n]+" gpus "${output}")
    list(TRANSFORM gpus REPLACE "^[^0-9].*" unknown)
  elseif(files)
    set(gpus unknown)
  endif()
  set(${result} "${gpus}" PARENT_SCOPE)
endfunction()

# Sets <result> to every architecture that nearfield supports with this version of the toolkit:
# machine code from Turing to Blackwell, and PTX that the driver compiles for any later GPU.
function(nearfield_all_cuda_architectures result toolkit_version processor)
  set(architectures 75-real 80-real 80-virtual 90a-real)
  if(toolkit_version VERSION_LESS 13)
    list(APPEND architectures 70-real)  # Volta
  endif()
  if(toolkit_version VERSION_GREATER_EQUAL 12.8)
    list(APPEND architectures 100-real 120-real)
  endif()
  # Jetson Orin and Thor need machine code of their own.
  if(processor STREQUAL "aarch64")
    list(APPEND architectures 87-real)
    if(toolkit_version VERSION_GREATER_EQUAL 13)
      list(APPEND architectures 110-real)
    endif()
  endif()
  list(SORT architectures COMPARE NATURAL)
  set(${result} ${architectures} PARENT_SCOPE)
endfunction()

# Sets <result> to those of the sorted <architectures> that the driver would load for <gpus>, so
# that they run the same code as with a wheel. Machine code also runs on the later GPUs of its major
# version: that for 8.0 on Ada's 8.9, and that for 12.0 on DGX Spark's 12.1. A GPU without machine
# code gets the PTX.
function(nearfield_narrow_cuda_architectures result architectures gpus)
  set(needed "")
  foreach(gpu IN LISTS gpus)
    if(NOT gpu MATCHES "^([0-9]+)\\.([0-9])$")
      set(${result} ${architectures} PARENT_SCOPE)
      return()
    endif()
    set(usable ${architectures})
    list(FILTER usable INCLUDE REGEX "^${CMAKE_MATCH_1}[0-${CMAKE_MATCH_2}]a?-real$")
    list(PREPEND usable 80-virtual)
    list(GET usable -1 newest)
    list(APPEND needed ${newest})
  endforeach()
  list(REMOVE_DUPLICATES needed)
  list(SORT needed COMPARE NATURAL)
  set(${result} ${needed} PARENT_SCOPE)
endfunction()
