nearfield_layer(index UNITY
  SOURCES
    adoption.cc arrangement.cc assembler.cc builder.cc checks.cc clustering.cc codebook_file.cc
    compression.cc compressor.cc copying.cc corpus.cc corpus_state.cc diagnosis.cc dispatch.cc
    divided_search.cc eligibility.cc exchange.cc extent.cc gather.cc graph.cc graph_file.cc
    hnswlib.cc host_arrays.cc host_delivery.cc host_request.cc ingest.cc linking.cc maker.cc
    managed_builder.cc merger.cc outputs.cc oversampling.cc persistence.cc planner.cc prepared.cc
    queries.cc recall.cc records.cc repair.cc reranked_search.cc row_map.cc row_set.cc sample.cc
    scores.cc search.cc searcher.cc serving.cc snapshot.cc storage.cc stored.cc streaming.cc
    subset.cc topk.cc training.cc within.cc
  USES nearfield_runtime nearfield_store)
