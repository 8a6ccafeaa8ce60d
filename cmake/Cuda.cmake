check_language(CUDA)
find_package(CUDAToolkit 12.5 REQUIRED)

# The user's list wins. Ours is not cached, so that it follows a change of NEARFIELD_GPUS.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT "$ENV{CUDAARCHS}" STREQUAL "")
  set(CMAKE_CUDA_ARCHITECTURES "$ENV{CUDAARCHS}")
elseif(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  nearfield_all_cuda_architectures(architectures ${CUDAToolkit_VERSION} "${CMAKE_SYSTEM_PROCESSOR}")
  if(nearfield_nvidia_gpus)
    nearfield_narrow_cuda_architectures(architectures "${architectures}" "${nearfield_nvidia_gpus}")
  elseif(NEARFIELD_GPUS STREQUAL "native" AND NEARFIELD_BUILD_TESTS)
    # No GPU here will run the kernels. Hopper is the one architecture that compiles them all.
    set(architectures 90a-real)
  endif()
  set(CMAKE_CUDA_ARCHITECTURES ${architectures})
endif()

option(NEARFIELD_TENSOR_CORES
  "Use tensor cores for batches. OFF uses HIP's portable kernel, to test and time it" ON)

enable_language(CUDA)

# For a build whose kernels never run. It is not cached, so it cannot outlast the build that asked.
if(DEFINED ENV{NEARFIELD_UNOPTIMIZED_KERNELS} AND CUDAToolkit_VERSION VERSION_GREATER_EQUAL 13)
  message(WARNING "The CUDA kernels are not optimised, since NEARFIELD_UNOPTIMIZED_KERNELS is set")
  string(APPEND CMAKE_CUDA_FLAGS " --Ofast-compile=max")
endif()

# CMake 3.25.1 does not know that nvcc has C++20.
if(NOT CMAKE_CUDA20_STANDARD_COMPILE_OPTION)
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_STANDARD_REQUIRED ON)
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
