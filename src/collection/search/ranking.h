// Finds the best rows of a state for each query. Queries that have the same filter go together.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "collection/state/state.h"

namespace nearfield::collection {

/// The results, on the host, of the searches that answered a batch.
struct Ranking {
  /// Where one query's results are: the first `count` in a row of one of the searches.
  struct Place {
    std::uint32_t search = 0;
    std::size_t index = 0;
    std::size_t count = 0;
  };

  std::vector<Neighbors> searches;
  std::vector<Place> places;
};

/// As Snapshot::search.
[[nodiscard]] Neighbors find_rows(const State& state, const MatrixView& queries, std::size_t k,
                                  const QueryOptions& options);

/// As `find_rows`, but each query may have a filter of its own.
[[nodiscard]] Ranking rank_rows(const State& state, const MatrixView& queries, std::size_t k,
                                const QueryOptions& options, Cancellation& cancellation);

}  // namespace nearfield::collection
