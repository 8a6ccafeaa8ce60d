// Turns the rows that a search found into hits, with their ids, metadata and vectors.
#pragma once

#include <cstddef>
#include <vector>

#include "collection/state/state.h"

namespace nearfield::collection {

/// As Collection::search_table.
[[nodiscard]] HitTable find_table(const State& state, const MatrixView& queries, std::size_t k,
                                  const QueryOptions& options);

/// As Collection::search.
[[nodiscard]] std::vector<Hits> find_hits(const State& state, const MatrixView& queries,
                                          std::size_t k, const QueryOptions& options);

}  // namespace nearfield::collection
