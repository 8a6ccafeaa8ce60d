nearfield_layer(runtime
  SOURCES
    backends.cc calibration.cc call.cc health.cc lane.cc pipeline.cc pressure.cc prometheus.cc
    registry.cc rivalry.cc router.cc settings.cc statistics.cc transfer.cc
  USES nearfield_compute)
if(NEARFIELD_CUDA)
  set_source_files_properties(backends.cc PROPERTIES COMPILE_DEFINITIONS NEARFIELD_HAS_CUDA)
endif()
