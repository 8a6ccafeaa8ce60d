#include "collection/search/hits.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <variant>

#include "base/errors.h"
#include "collection/search/bulk.h"
#include "collection/search/compound.h"
#include "collection/search/field_search.h"
#include "collection/search/projection.h"
#include "collection/search/typed_column.h"

namespace nearfield::collection {
namespace {

bool is_compound(const Query& query, const QueryOptions& options) {
  return std::holds_alternative<Fusion>(query.target) || !query.among.empty() || query.k ||
         !query.where.empty() || query.threshold || query.ef || query.recall || query.exact ||
         options.offset > 0 || options.group_by || options.group_size != 1 ||
         options.diversity.value_or(0) != 0;
}

void check_column_names(const QueryOptions& options) {
  for (const std::string& key : *options.keys) {
    if (key == "query" || key == "rank" || key == "id" || key == "score" ||
        (key == "vector" && options.with_vectors) || (key == "group" && options.group_by)) {
      refuse("keys has \"", key, "\", but the table has a column of that name already; ",
             "to read that key, ask for hits instead of a table");
    }
  }
}

/// Gives each hit the number of its query, and its rank.
void number_hits(HitTable& table, Cancellation& cancellation) {
  constexpr std::size_t kHitsPerTask = 8192;
  const std::size_t queries = table.plan_numbers.size();
  const std::size_t hits = table.scores.size();
  table.queries = allocate_array<std::int64_t>(hits);
  table.ranks = allocate_array<std::int64_t>(hits);
  const std::size_t queries_per_task = kHitsPerTask * queries / (hits + 1) + 1;
  for_each_range(queries, queries_per_task, cancellation, [&](const TaskRange& range) {
    const std::int64_t* offsets = table.offsets.data();
    std::int64_t* numbers = table.queries.data();
    std::int64_t* ranks = table.ranks.data();
    for (std::size_t query = range.first; query < range.end; ++query) {
      std::fill(numbers + offsets[query], numbers + offsets[query + 1], query);
      std::iota(ranks + offsets[query], ranks + offsets[query + 1], 0);
    }
  });
}

Column group_column(const Strings& groups, bool as_json, Cancellation& cancellation) {
  if (as_json) {
    return text_column(groups.size(), Column::Type::kJson, cancellation,
                       [&](std::size_t hit) { return std::string_view(groups[hit]); });
  }
  std::string json = R"({"groups":[)";
  for (const std::string& group : groups) {
    json.append(&group == groups.data() ? "" : ",").append(group);
  }
  JsonParser parser;
  std::vector<Cell> cells;
  for (const dom::element group : dom::array(parser.parse(json + "]}")["groups"])) {
    cells.push_back(cell_of(group));
  }
  return typed_column("group", cells, cancellation);
}

void add_metadata(HitTable& table, const RecordStore& records, std::span<const std::int64_t> rows,
                  const std::optional<Projection>& projection, bool as_json,
                  Cancellation& cancellation) {
  const auto metadata_of = [&](std::size_t hit) {
    return records.metadata(static_cast<std::uint32_t>(rows[hit]));
  };
  if (!projection) {
    table.metadata = text_column(rows.size(), Column::Type::kJson, cancellation, metadata_of);
    return;
  }
  std::vector<std::string_view> metadata(rows.size());
  for_each_range(rows.size(), kTextsPerTask, cancellation, [&](const TaskRange& range) {
    for (std::size_t hit = range.first; hit < range.end; ++hit) {
      metadata[hit] = metadata_of(hit);
    }
  });
  if (as_json) {
    table.metadata = projection->objects(metadata, cancellation);
  } else {
    table.keys = projection->columns(metadata, cancellation);
  }
}

void add_vectors(HitTable& table, const State& state, const Query& query,
                 std::span<const std::int64_t> rows, bool has_all_fields) {
  const DenseField& field = compared_field(state.fields, query);
  if (field.store().dim()) {
    table.vectors = field.gather(rows);
    table.has_packed_bits = field.store().corpus().metric() == Metric::kHamming;
  } else if (const auto* queries = std::get_if<MatrixView>(&query.target)) {
    table.vectors = allocate_array<float>(0, queries->cols);
  } else {
    table.vectors = allocate_array<float>(rows.size(), 0);
  }
  if (has_all_fields && state.fields.size() > 1) {
    for (Record& record : state.read(RowList(rows.begin(), rows.end()), /*with_vectors=*/true)) {
      if (!record.vector.empty()) {
        record.vectors.emplace("", std::move(record.vector));
      }
      table.fields.push_back(std::move(record.vectors));
    }
  }
}

HitTable make_table(const State& state, const Query& query, std::size_t k,
                    const QueryOptions& options, bool metadata_as_json) {
  if (options.output == Output::kDevice) {
    refuse("hits are on the host; for results on the device, search a snapshot");
  }
  std::optional<Projection> projection;
  if (options.keys) {
    projection.emplace(*options.keys);
    if (!metadata_as_json) {
      check_column_names(options);
    }
  }
  Cancellation cancellation(options.timeout, options.interrupt);
  Ranking ranking = is_compound(query, options)
                        ? rank_compound(state, query, k, options, cancellation)
                        : rank_rows(state, FieldSearch::of(state, query, options), k, cancellation);
  HitTable table{.offsets = std::move(ranking.offsets),
                 .scores = std::move(ranking.scores),
                 .plans = std::move(ranking.plans),
                 .plan_numbers = std::move(ranking.plan_numbers)};
  number_hits(table, cancellation);

  const std::span<const std::int64_t> rows = ranking.rows.span();
  const RecordStore& records = state.records;
  table.ids = text_column(rows.size(), Column::Type::kText, cancellation, [&](std::size_t hit) {
    return records.id(static_cast<std::uint32_t>(rows[hit]));
  });
  table.ids.name = "id";
  if (options.group_by) {
    table.groups = group_column(ranking.groups, metadata_as_json, cancellation);
  }
  if (metadata_as_json || (options.keys && !options.keys->empty())) {
    add_metadata(table, records, rows, projection, metadata_as_json, cancellation);
  }
  if (options.with_vectors) {
    add_vectors(table, state, query, rows, /*has_all_fields=*/metadata_as_json);
  }
  return table;
}

}  // namespace

HitTable find_table(const State& state, const Query& query, std::size_t k,
                    const QueryOptions& options) {
  return make_table(state, query, k, options, options.metadata_as_json);
}

std::vector<Hits> find_hits(const State& state, const Query& query, std::size_t k,
                            const QueryOptions& options) {
  HitTable table = make_table(state, query, k, options, /*metadata_as_json=*/true);
  const std::span offsets = table.offsets.span();
  std::vector<Hits> all(table.plan_numbers.size());
  for (std::size_t number = 0; number < all.size(); ++number) {
    Hits& hits = all[number];
    hits.plan = table.plans[table.plan_numbers[number]];
    hits.reserve(offsets[number + 1] - offsets[number]);
    for (std::int64_t i = offsets[number]; i < offsets[number + 1]; ++i) {
      const std::span vector = table.vector(i);
      Hit& hit = hits.emplace_back(Hit{.id = std::string(table.ids.text(i)),
                                       .score = table.scores.data()[i],
                                       .metadata = std::string(table.metadata.text(i)),
                                       .vector = {vector.begin(), vector.end()}});
      if (!table.fields.empty()) {
        hit.vectors = std::move(table.fields[i]);
      }
      if (table.groups) {
        hit.group = table.groups->text(i);
      }
    }
  }
  return all;
}

Neighbors find_neighbors(const State& state, const Query& query, std::size_t k,
                         const QueryOptions& options) {
  if (options.where.size() > 1 || options.with_vectors || options.keys || options.group_by) {
    refuse(
        "a snapshot's search takes one filter for all queries, and gives no vectors, keys or "
        "groups, unless its result is a table (output=\"arrow\", or search_table in C++)");
  }
  Cancellation cancellation(options.timeout, options.interrupt);
  return is_compound(query, options)
             ? find_compound(state, query, k, options, cancellation)
             : find_rows(state, FieldSearch::of(state, query, options), k, cancellation);
}

}  // namespace nearfield::collection
