set(platform_sources file.cc host.cc library.cc memory.cc open_files.cc process.cc)
if(WIN32)
  list(APPEND platform_sources security.cc)
  list(TRANSFORM platform_sources PREPEND platform/windows/)
  # The macros of windows.h must not reach other sources.
  set_source_files_properties(${platform_sources} PROPERTIES
    SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON
    COMPILE_DEFINITIONS "WIN32_LEAN_AND_MEAN;_WIN32_WINNT=0x0A00")
else()
  list(TRANSFORM platform_sources PREPEND platform/posix/)
endif()

nearfield_layer(base UNITY
  SOURCES background.cc cancellation.cc cores.cc elements.cc log.cc matrix_view.cc names.cc
    parallel.cc process.cc platform/file.cc ${platform_sources}
  USES Threads::Threads ${CMAKE_DL_LIBS})
set_source_files_properties(names.cc PROPERTIES
  COMPILE_DEFINITIONS NEARFIELD_VERSION="${PROJECT_VERSION}")
