nearfield_layer(base UNITY
  SOURCES cancellation.cc cores.cc elements.cc host_memory.cc log.cc matrix_view.cc names.cc
    parallel.cc process.cc
  USES Threads::Threads)
set_source_files_properties(names.cc PROPERTIES
  COMPILE_DEFINITIONS NEARFIELD_VERSION="${PROJECT_VERSION}")
