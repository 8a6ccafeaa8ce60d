find_package(simdjson REQUIRED)
include(${PROJECT_SOURCE_DIR}/cmake/TextLibraries.cmake)

nearfield_layer(collection UNITY
  SOURCES
    records/id_index.cc records/json.cc records/metadata.cc records/record_store.cc
    text/analyzer.cc text/folding.cc text/stop_words.cc text/token_rules.cc text/tokenizer.cc
    inverted/inverted_index.cc inverted/live_run.cc inverted/max_score.cc inverted/merge_runs.cc
    inverted/posting_run.cc inverted/run_file.cc inverted/term_query.cc
    filter/column_chunk.cc filter/columns.cc filter/condition.cc filter/filter.cc
    filter/filter_cache.cc filter/geo.cc filter/json_path.cc filter/key_parser.cc filter/matcher.cc
    filter/operators.cc filter/ordinals.cc filter/path.cc filter/slice.cc filter/subject.cc
    filter/text_match.cc filter/value.cc
    fields/dense_field.cc fields/field_set.cc fields/graphs.cc fields/inverted_field.cc
    fields/multi_field.cc fields/sparse_field.cc fields/specs.cc fields/text_field.cc
    fields/values.cc fields/vector_field.cc fields/vector_map.cc
    state/chosen_rows.cc state/compaction.cc state/edits.cc state/new_rows.cc
    state/properties.cc state/state.cc state/state_file.cc
    search/compound.cc search/diversity.cc search/field_search.cc search/fusion.cc search/groups.cc
    search/hits.cc search/projection.cc search/query_copier.cc search/ranker.cc
    search/scores.cc search/typed_column.cc
    browse/facets.cc browse/order.cc browse/selection.cc browse/table.cc browse/vector_column.cc
    engine/backlog.cc engine/collection.cc engine/engine.cc engine/loading.cc
    engine/maintenance.cc engine/options.cc engine/snapshot.cc engine/transaction.cc
    engine/write_queue.cc engine/writing.cc
  USES nearfield_index simdjson::simdjson nearfield::utf8proc nearfield::stemmer)
