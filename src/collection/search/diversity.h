// Maximal marginal relevance (MMR): picks results that are good, and unlike those picked before.
#pragma once

#include <cstddef>
#include <vector>

#include "collection/search/ranker.h"

namespace nearfield::collection {

/// For each query, the k picks after the first `options.offset`, with the scores that the query
/// gave them. Two records are as alike as their vectors in `field` score with each other.
[[nodiscard]] std::vector<Ranked> diverse_rows(const DenseField& field, Ranker& ranker,
                                               std::size_t k, const QueryOptions& options,
                                               Cancellation& cancellation);

}  // namespace nearfield::collection
