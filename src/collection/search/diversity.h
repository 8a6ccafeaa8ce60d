// Maximal marginal relevance (MMR): picks results that are good, and unlike those picked before.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "collection/search/ranker.h"

namespace nearfield::collection {

/// How alike a candidate is to one that has been picked, on the scale of their relevance.
using Similarity = std::function<double(std::size_t candidate, std::size_t picked)>;

/// The first `count` picks from a pool, which is best first. Of equal candidates, the earlier wins.
[[nodiscard]] std::vector<ScoredRow> pick_diverse(std::span<const ScoredRow> pool,
                                                  std::span<const double> relevance,
                                                  const Similarity& similarity, double diversity,
                                                  std::size_t count, Cancellation& cancellation);

/// For each query, the k picks after the first `options.offset`, with the scores that the query
/// gave them. Two records are as alike as their vectors in `field` score with each other.
[[nodiscard]] std::vector<Ranked> diverse_rows(const DenseField& field, Ranker& ranker,
                                               std::size_t k, const QueryOptions& options,
                                               Cancellation& cancellation);

}  // namespace nearfield::collection
