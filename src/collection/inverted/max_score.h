// Exact top-k search of an inverted index, by block-max MaxScore.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "collection/inverted/term_query.h"
#include "collection/inverted/top_rows.h"
#include "index/api/vector_store.h"

namespace nearfield::collection {

/// A row is found only if it shares a term with the query, and meets all of these.
struct TermSearch {
  std::size_t k = 1;
  float threshold = -std::numeric_limits<float>::infinity();
  const index::Bitmap* allowed = nullptr;             ///< Null stands for every row.
  const std::vector<std::uint32_t>* among = nullptr;  ///< Ascending and distinct. Null as above.
  std::span<const std::uint32_t> excluded{};          ///< Ascending.
};

/// The best rows, best first. Among equal scores, the lower row comes first.
[[nodiscard]] std::vector<TopRow> search_terms(const InvertedIndex& index, const Scoring& scoring,
                                               std::vector<WeightedTerm> terms,
                                               const TermSearch& search);

}  // namespace nearfield::collection
