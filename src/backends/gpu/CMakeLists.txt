include(Sources.cmake)

function(nearfield_cuda_layer name)
  nearfield_layer(${name} SOURCES ${ARGN} USES nearfield_compute CUDA::cudart_static)
  target_compile_options(nearfield_${name} PRIVATE
    $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>)
endfunction()

nearfield_cuda_layer(cuda ${nearfield_gpu_sources}
  platform/cuda/discovery.cu platform/cuda/runtime.cc platform/cuda/status.cc
  platform/cuda/tracing.cc)
set(gpu_layers cuda)

# Its instructions exist on sm_90a alone, so it is compiled for nothing else.
if(CMAKE_CUDA_ARCHITECTURES MATCHES "90a")
  nearfield_cuda_layer(hopper hopper/filter.cu hopper/tensor_map.cc)
  set_target_properties(nearfield_hopper PROPERTIES CUDA_ARCHITECTURES 90a-real)
  target_compile_definitions(nearfield_cuda PRIVATE NEARFIELD_HAS_HOPPER)
  target_compile_definitions(nearfield_hopper PRIVATE NEARFIELD_HAS_HOPPER)
  list(APPEND gpu_layers hopper)
endif()
set(gpu_layers ${gpu_layers} PARENT_SCOPE)
