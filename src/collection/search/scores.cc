#include "collection/search/scores.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <variant>
#include <vector>

#include "collection/search/ranker.h"

namespace nearfield::collection {
namespace {

/// Scores all of the field's vectors, which needs no sorting, and picks out those of `rows`.
void score_by_scan(const DenseField& field, const MatrixView& queries, const RowList& rows,
                   Cancellation& cancellation, const TakeScores& take) {
  constexpr std::size_t kScoresAtOnce = std::size_t{1} << 24;
  std::vector<std::uint32_t> vectors;
  for (std::uint32_t row = 0, vector = 0; vectors.size() < rows.size(); ++row) {
    if (row == rows[vectors.size()]) {
      vectors.push_back(vector);
    }
    vector += field.has(row) ? 1 : 0;
  }
  const Corpus& corpus = field.store().corpus();
  const std::size_t step = ceil_div(kScoresAtOnce, corpus.size());
  std::vector<float> scores(rows.size());
  for (std::size_t first = 0; first < queries.rows; first += step) {
    const Array<float> all =
        corpus.scores(queries.slice(first, std::min(step, queries.rows - first)),
                      {.output = Output::kHost, .timeout = cancellation.remaining()});
    for (std::size_t i = 0; i < all.rows(); ++i) {
      cancellation.check();
      const std::span own = all.row(i);
      std::ranges::transform(vectors, scores.begin(), [&](std::uint32_t at) { return own[at]; });
      take(first + i, scores);
    }
  }
}

/// Searches among the rows, with room for all of them in the result.
void score_by_search(const State& state, FieldSearch search, const RowList& rows,
                     Cancellation& cancellation, const TakeScores& take) {
  constexpr std::size_t kHitsAtOnce = std::size_t{1} << 20;
  const std::size_t step = ceil_div(kHitsAtOnce, rows.size());
  std::vector<float> scores(rows.size());
  for (std::size_t first = 0; first < search.size(); first += step) {
    QueryNumbers numbers(std::min(step, search.size() - first));
    std::iota(numbers.begin(), numbers.end(), first);
    const std::vector<RowList> among(numbers.size(), rows);
    search.chosen = &numbers;
    search.among = among;
    const std::vector<Ranked> lists = lists_of(rank_rows(state, search, rows.size(), cancellation));
    for (std::size_t i = 0; i < lists.size(); ++i) {
      cancellation.check();
      std::ranges::fill(scores, 0);
      for (const ScoredRow& found : lists[i].rows) {
        scores[std::ranges::lower_bound(rows, found.row) - rows.begin()] = found.score;
      }
      take(first + i, scores);
    }
  }
}

}  // namespace

void score_rows(const State& state, const FieldSet::Entry& field, const FieldQueries& queries,
                const RowList& rows, Cancellation& cancellation, const TakeScores& take) {
  constexpr std::size_t kSearchCostInScans = 8;  // For each row.
  if (rows.empty()) {
    return;
  }
  const FieldSearch search{.field = &field, .queries = queries};
  const auto* vectors = std::get_if<MatrixView>(&queries);
  if (vectors != nullptr && search.dense() != nullptr &&
      rows.size() * kSearchCostInScans >= state.records.rows()) {
    score_by_scan(*search.dense(), *vectors, rows, cancellation, take);
  } else {
    score_by_search(state, search, rows, cancellation, take);
  }
}

}  // namespace nearfield::collection
