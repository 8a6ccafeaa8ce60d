// The part of SearchRunner that ranks points in other ways than by one search of the library.
#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

#include "collection/search/diversity.h"
#include "server/qdrant/filter/where.h"
#include "server/qdrant/points/id_index.h"
#include "server/qdrant/query/runner.h"

namespace nearfield::server::qdrant {
namespace {

using collection::Ranked;
using collection::RowList;
using collection::ScoredRow;

/// What Qdrant gives a point that no query has scored.
constexpr float kUnscored = 1;

std::vector<ScoredRow> best_rows(std::vector<ScoredRow> rows, std::size_t count) {
  const auto end = rows.begin() + static_cast<std::ptrdiff_t>(std::min(count, rows.size()));
  std::ranges::partial_sort(rows, end, [](const ScoredRow& one, const ScoredRow& other) {
    return one.score != other.score ? one.score > other.score : one.row < other.row;
  });
  return {rows.begin(), end};
}

std::vector<ScoredRow> random_rows(RowList rows, std::size_t count) {
  thread_local std::mt19937_64 random(std::random_device{}());
  std::vector<ScoredRow> sample;
  for (std::size_t i = 0; i < std::min(count, rows.size()); ++i) {
    std::swap(rows[i], rows[std::uniform_int_distribution(i, rows.size() - 1)(random)]);
    sample.push_back({rows[i], kUnscored});
  }
  return sample;
}

/// Qdrant's RRF divides a rank by its weight, and its DBSF takes distances as they are.
std::vector<ScoredRow> fused_rows(const FusedPrefetches& fusion, std::span<const Ranked> lists) {
  std::vector<collection::FusedPart> parts;
  for (const Ranked& list : lists) {
    const double weight = fusion.weights.empty() ? 1 : fusion.weights[parts.size()];
    parts.push_back({.rows = list.rows, .weight = weight, .constant = weight * (fusion.k - 1)});
  }
  return fuse(fusion.method, parts);
}

std::string where_id(std::string_view comparison, const Strings& ids) {
  JsonWriter json;
  json.begin_list();
  for (const std::string& id : ids) {
    json.text(id);
  }
  return where::test("$id", comparison, json.end_list().take());
}

/// All that limits a run's rows, as one `where`.
std::string where_of_run(const StageRun& run, const collection::State& state) {
  std::string where = run.where;
  if (run.among) {
    Strings ids;
    for (const std::uint32_t row : *run.among) {
      ids.emplace_back(state.records.id(row));
    }
    where = where_id("$in", ids);
  }
  return run.excluded.empty() ? where
                              : collection::both_filters(where, where_id("$nin", run.excluded));
}

}  // namespace

std::string where_has(const VectorSchema& vector) {
  return where::member("$has", JsonWriter().text(vector.field).take());
}

std::vector<ScoredRow> SearchRunner::rank(const StageRun& run, std::span<const Ranked> prefetched) {
  const auto& query = run.stage->query;
  if (const auto* nearest = std::get_if<Nearest>(&query)) {
    ScoredRows rows = rank_by_examples(run, {{nearest->vector}});
    for (ScoredRow& found : rows) {
      found.score = run.stage->has_distances() ? std::sqrt(std::abs(found.score)) : found.score;
    }
    return rows;
  }
  if (const auto* examples = std::get_if<Examples>(&query)) {
    return rank_by_examples(run, *examples);
  }
  if (const auto* fusion = std::get_if<FusedPrefetches>(&query)) {
    return best_rows(fused_rows(*fusion, prefetched), run.limit);
  }
  if (const auto* formula = std::get_if<Formula>(&query)) {
    return rank_by_formula(run, *formula, prefetched);
  }
  if (const auto* order = std::get_if<OrderBy>(&query)) {
    return rank_by_order(run, *order);
  }
  return std::holds_alternative<RandomSample>(query) ? random_rows(eligible_rows(run), run.limit)
                                                     : rank_by_id(run);
}

std::vector<ScoredRow> SearchRunner::rank_by_examples(const StageRun& run,
                                                      const Examples& examples) {
  const VectorSchema& vector = *run.stage->vector;
  const RowList rows = eligible_rows(run, where_has(vector));
  return best_rows(score_by_examples(state_, vector, examples, rows, cancellation_),
                   run.results_needed());
}

std::vector<ScoredRow> SearchRunner::rank_by_formula(const StageRun& run, const Formula& formula,
                                                     std::span<const Ranked> prefetched) {
  FormulaInput input;
  for (const Ranked& list : prefetched) {
    auto& scores = input.scores.emplace_back();
    for (const ScoredRow& found : list.rows) {
      scores.emplace(found.row, found.score);
    }
  }
  for (const std::string& where : formula.conditions) {
    input.conditions.push_back(state_.allowed_by(where, cancellation_));
  }
  ScoredRows rows;
  for (const std::uint32_t row : run.among.value()) {
    cancellation_.check();
    const JsonDocument payload(state_.records.metadata(row));
    input.row = row;
    input.payload = payload.root().element();
    rows.push_back({row, static_cast<float>(formula.score(input))});
  }
  return best_rows(std::move(rows), run.limit);
}

std::vector<ScoredRow> SearchRunner::rank_by_order(const StageRun& run, const OrderBy& order) {
  const OrderedPageOptions page{.where = where_of_run(run, state_),
                                .limit = run.limit,
                                .call = remaining_call(),
                                .once_each = true};
  ScoredRows rows;
  for (auto& [record, value] : order.page(snapshot_, page)) {
    rows.push_back({state_.records.find(record.id), kUnscored});
    order_values_[run.stage].try_emplace(rows.back().row, std::move(value));
  }
  return rows;
}

std::vector<ScoredRow> SearchRunner::rank_by_id(const StageRun& run) {
  const IdPageOptions page{
      .where = where_of_run(run, state_), .limit = run.limit, .call = remaining_call()};
  ScoredRows rows;
  for (const Record& record : schema_.id_index->page(snapshot_, page)) {
    rows.push_back({state_.records.find(record.id), kUnscored});
  }
  return rows;
}

std::vector<ScoredRow> SearchRunner::diversify(const StageRun& run, ScoredRows pool) {
  const VectorSchema& schema = *run.stage->vector;
  const auto& nearest = std::get<Nearest>(run.stage->query);
  RowList rows(pool.size());
  std::ranges::transform(pool, rows.begin(), &ScoredRow::row);
  const StoredVector query = as_query(nearest.vector, schema);
  std::vector<StoredVector> vectors;
  std::vector<double> relevance;
  for (std::optional<StoredVector>& stored : state_.fields.at(schema.field).read(rows)) {
    cancellation_.check();
    vectors.push_back(as_query(std::move(stored).value(), schema));
    relevance.push_back(similarity(query, vectors.back(), schema.metric));
  }
  if (!pool.empty()) {  // Relevance leaves out idf, so the best score need not be the first pick.
    const auto best = std::ranges::max_element(relevance) - relevance.begin();
    std::swap(pool.front(), pool[best]);
    std::swap(vectors.front(), vectors[best]);
    std::swap(relevance.front(), relevance[best]);
  }
  const auto between = [&](std::size_t candidate, std::size_t picked) {
    return similarity(vectors[candidate], vectors[picked], schema.metric);
  };
  return pick_diverse(pool, relevance, between, nearest.mmr->diversity, run.limit, cancellation_);
}

RowList SearchRunner::eligible_rows(const StageRun& run, std::string_view where) {
  const auto passing = state_.allowed_by(collection::both_filters(run.where, where), cancellation_);
  RowList rows = run.among ? *run.among : passing ? passing->list() : state_.live_rows().list();
  RowList excluded;
  for (const std::string& id : run.excluded) {
    excluded.push_back(state_.records.find(id));
  }
  std::ranges::sort(excluded);
  std::erase_if(rows, [&](std::uint32_t row) {
    return (passing && !passing->contains(row)) || std::ranges::binary_search(excluded, row);
  });
  return rows;
}

}  // namespace nearfield::server::qdrant
