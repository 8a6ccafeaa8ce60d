#include "collection/search/hits.h"

#include <algorithm>
#include <memory>
#include <numeric>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "base/errors.h"
#include "collection/search/bulk.h"
#include "collection/search/projection.h"
#include "collection/search/ranking.h"

namespace nearfield::collection {
namespace {

constexpr std::size_t kHitsPerTask = 2048;

void check_column_names(const Strings& keys, bool with_vectors) {
  for (const std::string& key : keys) {
    if (key == "query" || key == "rank" || key == "id" || key == "score" ||
        (key == "vector" && with_vectors)) {
      refuse("keys has \"", key, "\", but the table has a column of that name already; ",
             "to read that key, ask for hits instead of a table");
    }
  }
}

/// Gives the table its offsets, plans and numbers, and returns the row of each hit.
Array<std::int64_t> lay_out_hits(Ranking ranking, HitTable& table, Cancellation& cancellation) {
  const std::size_t queries = ranking.places.size();
  table.offsets = allocate_array<std::int64_t>(queries + 1);
  table.plan_numbers.resize(queries);
  std::int64_t* offsets = table.offsets.data();
  offsets[0] = 0;
  for (std::size_t query = 0; query < queries; ++query) {
    offsets[query + 1] = offsets[query] + static_cast<std::int64_t>(ranking.places[query].count);
    table.plan_numbers[query] = ranking.places[query].search;
  }
  for (Neighbors& found : ranking.searches) {
    table.plans.push_back(std::move(found.plan));
  }

  const auto hits = static_cast<std::size_t>(offsets[queries]);
  table.queries = allocate_array<std::int64_t>(hits);
  table.ranks = allocate_array<std::int64_t>(hits);
  table.scores = allocate_array<float>(hits);
  Array<std::int64_t> rows = allocate_array<std::int64_t>(hits);
  const std::size_t queries_per_task = kHitsPerTask * queries / (hits + 1) + 1;
  for_each_range(queries, queries_per_task, cancellation, [&](const TaskRange& range) {
    for (std::size_t query = range.first; query < range.end; ++query) {
      const auto [search, index, count] = ranking.places[query];
      const Neighbors& found = ranking.searches[search];
      const std::int64_t first = offsets[query];
      std::copy_n(found.rows.data() + index * found.rows.cols(), count, rows.data() + first);
      std::copy_n(found.scores.data() + index * found.scores.cols(), count,
                  table.scores.data() + first);
      std::fill_n(table.queries.data() + first, count, query);
      std::iota(table.ranks.data() + first, table.ranks.data() + first + count, 0);
    }
  });
  return rows;
}

/// Views `text_of(row)` for each row. Each is a cache miss, but none depends on another, so the
/// processor overlaps them.
template <class TextOf>
Array<std::string_view> look_up(std::span<const std::int64_t> rows, Cancellation& cancellation,
                                const TextOf& text_of) {
  Array<std::string_view> texts = allocate_array<std::string_view>(rows.size());
  for_each_range(rows.size(), kHitsPerTask, cancellation, [&](const TaskRange& range) {
    for (std::size_t i = range.first; i < range.end; ++i) {
      std::construct_at(texts.data() + i, text_of(static_cast<std::uint32_t>(rows[i])));
    }
  });
  return texts;
}

HitTable make_table(const State& state, const MatrixView& queries, std::size_t k,
                    const QueryOptions& options, bool metadata_as_json) {
  if (options.output == Output::kDevice) {
    refuse("hits are on the host; for results on the device, search a snapshot");
  }
  std::optional<Projection> projection;
  if (options.keys) {
    projection.emplace(*options.keys);
    if (!metadata_as_json) {
      check_column_names(*options.keys, options.with_vectors);
    }
  }
  Cancellation cancellation(options.timeout, options.interrupt);
  HitTable table;
  const Array<std::int64_t> rows =
      lay_out_hits(rank_rows(state, queries, k, options, cancellation), table, cancellation);

  const RecordStore& records = state.records;
  const auto id_of = [&](std::uint32_t row) { return records.id(row); };
  table.ids = text_column(look_up(rows.span(), cancellation, id_of).span(), Column::Type::kText,
                          cancellation);
  table.ids.name = "id";
  if (metadata_as_json || (options.keys && !options.keys->empty())) {
    const auto metadata = look_up(rows.span(), cancellation,
                                  [&](std::uint32_t row) { return records.metadata(row); });
    if (!projection) {
      table.metadata = text_column(metadata.span(), Column::Type::kJson, cancellation);
    } else if (metadata_as_json) {
      table.metadata = projection->objects(metadata.span(), cancellation);
    } else {
      table.keys = projection->columns(metadata.span(), cancellation);
    }
  }
  if (options.with_vectors) {
    table.vectors = rows.size() > 0 ? state.fields.unnamed().gather(rows.span())
                                    : allocate_array<float>(0, queries.cols);
  }
  return table;
}

}  // namespace

HitTable find_table(const State& state, const MatrixView& queries, std::size_t k,
                    const QueryOptions& options) {
  return make_table(state, queries, k, options, options.metadata_as_json);
}

std::vector<Hits> find_hits(const State& state, const MatrixView& queries, std::size_t k,
                            const QueryOptions& options) {
  const HitTable table = make_table(state, queries, k, options, /*metadata_as_json=*/true);
  const std::span offsets = table.offsets.span();
  std::vector<Hits> all(queries.rows);
  for (std::size_t query = 0; query < all.size(); ++query) {
    Hits& hits = all[query];
    hits.plan = table.plans[table.plan_numbers[query]];
    hits.reserve(offsets[query + 1] - offsets[query]);
    for (std::int64_t i = offsets[query]; i < offsets[query + 1]; ++i) {
      const std::span vector = options.with_vectors ? table.vectors.row(i) : std::span<float>();
      hits.push_back({.id = std::string(table.ids.text(i)),
                      .score = table.scores.data()[i],
                      .metadata = std::string(table.metadata.text(i)),
                      .vector = {vector.begin(), vector.end()}});
    }
  }
  return all;
}

}  // namespace nearfield::collection
