// Scores many rows for each query of a batch, for rankings that combine those scores.
#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include "collection/search/field_search.h"

namespace nearfield::collection {

using TakeScores = std::function<void(std::size_t query, std::span<const float> scores)>;

/// Calls `take` for each query in turn, with its exact score for each of `rows`. Those ascend, are
/// live, and have the field. A row that shares no term with a query scores 0. It holds the scores
/// of only a few queries at a time.
void score_rows(const State& state, const FieldSet::Entry& field, const FieldQueries& queries,
                const RowList& rows, Cancellation& cancellation, const TakeScores& take);

}  // namespace nearfield::collection
