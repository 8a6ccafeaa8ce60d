find_package(simdjson REQUIRED)

nearfield_layer(collection UNITY
  SOURCES
    records/id_index.cc records/json.cc records/metadata.cc records/record_store.cc
    filter/column_chunk.cc filter/columns.cc filter/filter.cc filter/path.cc filter/value.cc
    state/compaction.cc state/edits.cc state/state.cc state/state_file.cc
    engine/backlog.cc engine/collection.cc engine/engine.cc engine/maintenance.cc engine/settings.cc
  USES nearfield_index simdjson::simdjson)
# GCC 12 imagines an overrun in simdjson's formatter.
set_source_files_properties(records/metadata.cc PROPERTIES
  COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-Wno-array-bounds;-Wno-stringop-overread>")
