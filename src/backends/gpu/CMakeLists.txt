include(Sources.cmake)

if(NEARFIELD_HIP)
  set(kernels ${nearfield_gpu_sources})
  list(FILTER kernels INCLUDE REGEX "\\.cu$")
  list(FILTER nearfield_gpu_sources EXCLUDE REGEX "\\.cu$")
  nearfield_layer(hip
    SOURCES ${nearfield_gpu_sources} platform/hip/discovery.cc platform/hip/runtime.cc
    USES nearfield_compute)
  list(JOIN NEARFIELD_HIP_ARCHITECTURES " " architectures)
  target_compile_definitions(nearfield_hip PRIVATE
    __HIP_PLATFORM_AMD__ NEARFIELD_HIP_ARCHITECTURES="${architectures}")
  target_include_directories(nearfield_hip SYSTEM PRIVATE ${NEARFIELD_HIP_INCLUDE_DIR})

  nearfield_compile_hip(objects ${kernels})
  add_custom_target(nearfield_hip_kernels DEPENDS ${objects})
  set(hip_objects ${objects} PARENT_SCOPE)
  set(gpu_layers hip PARENT_SCOPE)
  return()
endif()

function(nearfield_cuda_layer name)
  nearfield_layer(${name} SOURCES ${ARGN} USES nearfield_compute CUDA::cudart_static)
  target_compile_options(nearfield_${name} PRIVATE
    $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>)
endfunction()

nearfield_cuda_layer(cuda ${nearfield_gpu_sources}
  platform/cuda/contexts.cc platform/cuda/discovery.cu platform/cuda/nvml.cc
  platform/cuda/runtime.cc platform/cuda/status.cc platform/cuda/tracing.cc)
set(gpu_layers cuda)

if(NOT NEARFIELD_TENSOR_CORES)
  target_compile_definitions(nearfield_cuda PRIVATE NEARFIELD_WITHOUT_TENSOR_CORES)
elseif(CMAKE_CUDA_ARCHITECTURES MATCHES "90a")
  # The Hopper kernel's instructions exist only on sm_90a, so it is compiled for nothing else.
  nearfield_cuda_layer(hopper
    batch/hopper/maxima.cu batch/hopper/prefilter.cu batch/hopper/sketch_prefilter.cu
    batch/hopper/tensor_map.cc)
  set_target_properties(nearfield_hopper PROPERTIES CUDA_ARCHITECTURES 90a-real)
  target_compile_definitions(nearfield_cuda PRIVATE NEARFIELD_HAS_HOPPER)
  target_compile_definitions(nearfield_hopper PRIVATE NEARFIELD_HAS_HOPPER)
  list(APPEND gpu_layers hopper)
endif()
set(gpu_layers ${gpu_layers} PARENT_SCOPE)
