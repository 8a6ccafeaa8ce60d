find_package(CUDAToolkit 12.5 REQUIRED)

# Machine code from Turing to Blackwell, and PTX that the driver compiles for any later GPU. Machine
# code also runs on the later GPUs of its major version: that for 8.0 on Ada, that for 10.0 on 10.3,
# and that for 12.0 on DGX Spark's 12.1. CUDA 12 also has Volta.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(architectures 75-real 80-real 80-virtual 90a-real)
  if(CUDAToolkit_VERSION VERSION_LESS 13)
    list(PREPEND architectures 70-real)
  endif()
  if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
    list(APPEND architectures 100-real 120-real)
  endif()
  # Jetson Orin and Thor need machine code of their own.
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
    list(APPEND architectures 87-real)
    if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 13)
      list(APPEND architectures 110-real)
    endif()
  endif()
  set(CMAKE_CUDA_ARCHITECTURES ${architectures} CACHE STRING "GPU architectures")
endif()

option(NEARFIELD_TENSOR_CORES "Off gives batches the kernel that HIP has, to test and time it" ON)

enable_language(CUDA)

# CMake 3.25.1 does not know that nvcc has C++20.
if(NOT CMAKE_CUDA20_STANDARD_COMPILE_OPTION)
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_STANDARD_REQUIRED ON)
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
