#include "collection/search/compound.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <utility>

#include "base/errors.h"
#include "collection/search/bulk.h"
#include "collection/search/diversity.h"
#include "collection/search/groups.h"
#include "collection/search/ranker.h"

namespace nearfield::collection {
namespace {

void check_compound_options(std::size_t k, const QueryOptions& options) {
  index::check_k(std::min(k, kMaxResults), /*queries=*/0);
  const double diversity = options.diversity.value_or(0);
  if (std::isnan(diversity) || diversity < 0 || diversity > 1) {
    refuse("diversity is ", diversity, ", but it must be from 0 to 1");
  }
  if (options.group_size == 0) {
    refuse("group_size is 0, but it must be at least 1");
  }
  if (options.group_size > 1 && !options.group_by) {
    refuse("group_size needs group_by, which names the key to group by");
  }
  if (options.group_by && diversity > 0) {
    refuse("group_by and diversity cannot go together, since each decides the order of the hits");
  }
  if (options.group_by == "$id") {
    refuse(
        "group_by is \"$id\", but no two records have the same id; group by a key of the metadata");
  }
  if (options.group_by && !simdjson::validate_utf8(*options.group_by)) {
    refuse("group_by is not UTF-8");
  }
}

/// Each query's page, without groups.
std::vector<Ranked> ranked_pages(const State& state, Ranker& ranker, std::size_t k,
                                 const QueryOptions& options, Cancellation& cancellation) {
  if (options.diversity > 0) {
    const DenseField& field = compared_field(state.fields, ranker.query());
    if (!field.store().dim() && state.records.size() > 0) {
      refuse("diversity compares the dense vectors of records, but this search names no dense ",
             "field, and no record has a vector in the field \"\"");
    }
    return diverse_rows(field, ranker, k, options, cancellation);
  }
  k = std::min(k, kMaxRows);
  const std::size_t offset = std::min(options.offset, kMaxRows);
  std::vector<Ranked> pages = ranker.first(offset + k, k);
  for (Ranked& page : pages) {
    std::vector<ScoredRow>& rows = page.rows;
    rows.resize(std::min(rows.size(), offset + k));
    rows.erase(rows.begin(),
               rows.begin() + static_cast<std::ptrdiff_t>(std::min(rows.size(), offset)));
  }
  return pages;
}

Ranking join_pages(const std::vector<Ranked>& pages) {
  Ranking ranking{.offsets = allocate_array<std::int64_t>(pages.size() + 1)};
  std::int64_t* offsets = ranking.offsets.data();
  offsets[0] = 0;
  for (std::size_t query = 0; query < pages.size(); ++query) {
    offsets[query + 1] = offsets[query] + std::ssize(pages[query].rows);
  }
  ranking.rows = allocate_array<std::int64_t>(offsets[pages.size()]);
  ranking.scores = allocate_array<float>(offsets[pages.size()]);
  for (std::size_t query = 0; query < pages.size(); ++query) {
    const std::vector<ScoredRow>& rows = pages[query].rows;
    std::ranges::transform(rows, ranking.rows.data() + offsets[query], &ScoredRow::row);
    std::ranges::transform(rows, ranking.scores.data() + offsets[query], &ScoredRow::score);
  }
  return ranking;
}

Ranking join_groups(const std::vector<std::vector<ResultGroup>>& all) {
  std::vector<Ranked> pages;
  Strings values;
  for (const std::vector<ResultGroup>& groups : all) {
    std::vector<ScoredRow>& rows = pages.emplace_back().rows;
    for (const ResultGroup& group : groups) {
      rows.insert(rows.end(), group.rows.begin(), group.rows.end());
      values.insert(values.end(), group.rows.size(), group.value);
    }
  }
  Ranking ranking = join_pages(pages);
  ranking.groups = std::move(values);
  return ranking;
}

}  // namespace

Ranking rank_compound(const State& state, const Query& query, std::size_t k,
                      const QueryOptions& options, Cancellation& cancellation) {
  check_compound_options(k, options);
  Ranker ranker(state, query, options, cancellation);
  Ranking ranking = options.group_by
                        ? join_groups(best_groups(state, ranker, k, options, cancellation))
                        : join_pages(ranked_pages(state, ranker, k, options, cancellation));
  ranker.describe(ranking);
  return ranking;
}

Neighbors find_compound(const State& state, const Query& query, std::size_t k,
                        const QueryOptions& options, Cancellation& cancellation) {
  if (options.output == Output::kDevice) {
    refuse("output is \"device\", but a search with a fusion, among, offset or diversity, or with ",
           "a Query's own options, makes its results on the host");
  }
  check_compound_options(k, options);
  Ranker ranker(state, query, options, cancellation);
  const std::size_t queries = ranker.size();
  index::check_k(k, queries);
  const std::vector<Ranked> pages = ranked_pages(state, ranker, k, options, cancellation);
  Neighbors found{.rows = allocate_array<std::int64_t>(queries, k),
                  .scores = allocate_array<float>(queries, k),
                  .counts = allocate_array<std::int64_t>(queries),
                  .status = allocate_array<std::int32_t>(queries),
                  .plan = ranker.overall_plan()};
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  std::ranges::fill(found.rows.span(), -1);
  std::ranges::fill(found.scores.span(), ranker.has_distances() ? kInfinity : -kInfinity);
  std::ranges::copy(ranker.status(), found.status.data());
  for (std::size_t i = 0; i < queries; ++i) {
    std::ranges::transform(pages[i].rows, found.rows.row(i).begin(), &ScoredRow::row);
    std::ranges::transform(pages[i].rows, found.scores.row(i).begin(), &ScoredRow::score);
    found.counts.data()[i] = std::ssize(pages[i].rows);
  }
  return found;
}

}  // namespace nearfield::collection
