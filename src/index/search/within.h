// A range search is a top-k search with a threshold, repeated with a greater k for the queries
// whose lists came back full.
#pragma once

#include <cstddef>

#include "index/placement/corpus_impl.h"
#include "index/search/query.h"

namespace nearfield::index {

inline constexpr std::size_t kFirstK = 64;

/// Finds every match of a query that has a threshold. `ranker` is a search of that query.
[[nodiscard]] Matches collect_matches(const CorpusImpl& corpus, const Query& query,
                                      HostRanker& ranker, Cancellation& cancellation);

}  // namespace nearfield::index
