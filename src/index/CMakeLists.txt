nearfield_layer(index UNITY
  SOURCES
    arrays/checks.cc arrays/queries.cc arrays/results.cc arrays/streams.cc
    hnsw/calibration.cc hnsw/graph.cc hnsw/linking.cc hnsw/mending.cc hnsw/recall_curve.cc
    hnsw/repair.cc hnsw/validation.cc
    segment/block.cc segment/packing.cc segment/segment.cc segment/shard.cc segment/sketching.cc
    segment/verification.cc
    filter/bitmap.cc filter/eligibility.cc filter/row_set.cc
    quantize/kmeans.cc quantize/sample.cc quantize/training.cc
    placement/corpus_impl.cc placement/placement.cc placement/version.cc
    build/adoption.cc build/corpus_builder.cc build/memory.cc build/segment_builder.cc
    search/gather.cc search/host_arrays.cc search/maxsim.cc search/merger.cc
    search/oversampling.cc search/planner.cc
    search/query.cc search/query_splitter.cc search/recall.cc search/reranked_search.cc
    search/scores.cc search/search.cc search/segment_search.cc search/sharded_search.cc
    search/streaming.cc search/within.cc
    io/codebook_file.cc io/copying.cc io/corpus_file.cc io/edges_file.cc io/graph_file.cc
    io/hnswlib.cc io/rows_file.cc
    api/corpus.cc api/diagnosis.cc api/prepared.cc api/searcher.cc api/topk.cc api/vector_store.cc
    cluster/duplicates.cc cluster/lloyd.cc cluster/points.cc cluster/seeding.cc
  USES nearfield_runtime nearfield_store)
