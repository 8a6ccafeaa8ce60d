find_package(simdjson REQUIRED)

nearfield_layer(collection UNITY
  SOURCES
    archive.cc collection.cc column.cc columns.cc dates.cc edits.cc engine.cc filter.cc id_index.cc
    json.cc ledger.cc metadata.cc ranked_values.cc reading.cc settings.cc state.cc verification.cc
  USES nearfield_index simdjson::simdjson)
# GCC 12 imagines an overrun in simdjson's formatter.
set_source_files_properties(metadata.cc PROPERTIES
  COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-Wno-array-bounds;-Wno-stringop-overread>")
