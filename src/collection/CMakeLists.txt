find_package(simdjson REQUIRED)

nearfield_layer(collection UNITY
  SOURCES
    records/id_index.cc records/json.cc records/metadata.cc records/record_store.cc
    filter/column_chunk.cc filter/column_reader.cc filter/columns.cc filter/filter.cc
    filter/filter_cache.cc filter/matcher.cc filter/path.cc filter/value.cc
    state/compaction.cc state/edits.cc state/state.cc state/state_file.cc
    search/bulk.cc search/hits.cc search/projection.cc search/ranking.cc search/typed_column.cc
    engine/backlog.cc engine/collection.cc engine/engine.cc engine/maintenance.cc engine/settings.cc
  USES nearfield_index simdjson::simdjson)
