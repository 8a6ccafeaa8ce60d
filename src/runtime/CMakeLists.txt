nearfield_layer(runtime UNITY
  SOURCES
    backends.cc bandit.cc calibration.cc call.cc health.cc lane.cc pipeline.cc pressure.cc
    prometheus.cc registry.cc router.cc selection.cc settings.cc statistics.cc transfer.cc
  USES nearfield_compute)
foreach(backend CUDA HIP VULKAN)
  if(NEARFIELD_${backend})
    set_property(SOURCE backends.cc APPEND PROPERTY COMPILE_DEFINITIONS NEARFIELD_HAS_${backend})
  endif()
endforeach()
