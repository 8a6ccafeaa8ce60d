nearfield_layer(base UNITY
  SOURCES cancellation.cc cores.cc elements.cc host_memory.cc log.cc matrix_view.cc names.cc
    parallel.cc process.cc
    platform/file.cc platform/posix/file.cc
  USES Threads::Threads)
set_source_files_properties(names.cc PROPERTIES
  COMPILE_DEFINITIONS NEARFIELD_VERSION="${PROJECT_VERSION}")
# The system's headers define macros, which must not reach other sources.
set_source_files_properties(platform/posix/file.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
