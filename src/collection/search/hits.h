// A state's searches. Turns the rows that they find into hits, with their ids, metadata and
// vectors.
#pragma once

#include <cstddef>
#include <vector>

#include "collection/state/state.h"
#include "nearfield/query.h"

namespace nearfield::collection {

/// As Collection::search_table.
[[nodiscard]] HitTable find_table(const State& state, const Query& query, std::size_t k,
                                  const QueryOptions& options);

/// As Collection::search.
[[nodiscard]] std::vector<Hits> find_hits(const State& state, const Query& query, std::size_t k,
                                          const QueryOptions& options);

/// As Snapshot::search.
[[nodiscard]] Neighbors find_neighbors(const State& state, const Query& query, std::size_t k,
                                       const QueryOptions& options);

}  // namespace nearfield::collection
