#include "server/qdrant/query/matrix.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>
#include <vector>

#include "server/qdrant/filter/filter.h"
#include "server/qdrant/query/runner.h"
#include "server/qdrant/wire/envelope.h"

namespace nearfield::server::qdrant {
namespace {

struct DistanceMatrix {
  /// Two places in `ids`, and the score of the second in the first's search.
  struct Entry {
    std::size_t row;
    std::size_t column;
    float score;
  };

  std::vector<PointId> ids{};  ///< Ascending.
  std::vector<Entry> entries{};
};

/// Searches among the sample for each of its points, which are in the order of their ids.
std::vector<DistanceMatrix::Entry> nearest_in_sample(SearchRunner& runner,
                                                     const VectorSchema& vector,
                                                     const collection::RowList& sample,
                                                     std::size_t limit) {
  constexpr std::size_t kSearchesAtOnce = 128;
  const collection::State& state = runner.state();
  collection::RowList ascending = sample;
  std::ranges::sort(ascending);
  std::unordered_map<std::uint32_t, std::size_t> places;
  for (const std::uint32_t row : sample) {
    places.emplace(row, places.size());
  }
  std::vector<DistanceMatrix::Entry> entries;
  for (std::size_t first = 0; first < sample.size(); first += kSearchesAtOnce) {
    const auto rows =
        std::span(sample).subspan(first, std::min(kSearchesAtOnce, sample.size() - first));
    std::vector<std::optional<StoredVector>> stored = state.fields.at(vector.field).read(rows);
    std::vector<Stage> stages(rows.size());
    std::vector<StageRun> runs;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      stages[i].query = Nearest{as_query(std::move(stored[i]).value(), vector)};
      stages[i].vector = &vector;
      runs.push_back({.stage = &stages[i],
                      .limit = limit,
                      .excluded = {std::string(state.records.id(rows[i]))},
                      .among = ascending});
    }
    const std::vector<collection::Ranked> lists = runner.run(std::move(runs));
    for (std::size_t i = 0; i < lists.size(); ++i) {
      for (const collection::ScoredRow& found : lists[i].rows) {
        entries.push_back({first + i, places.at(found.row), found.score});
      }
    }
  }
  return entries;
}

DistanceMatrix distance_matrix(const SearchedCollection& searched, const Request& request) {
  const JsonDocument document(request.body);
  const Json body = document.root();
  body.allow_only({"filter", "sample", "limit", "using"});
  const VectorSchema& vector =
      searched.schema->vector(body.find("using") ? body.at("using").text() : "");
  const std::size_t limit = body.find("limit") ? body.at("limit").whole(1) : 3;
  const std::size_t size = std::min<std::size_t>(
      body.find("sample") ? body.at("sample").whole(2) : 10, searched.snapshot->size());
  if (size > kMaxMatrixSample || size * std::min(limit, size) > kMaxMatrixScores) {
    refuse("a distance matrix may have a sample of ", kMaxMatrixSample, " points, and ",
           kMaxMatrixScores, " scores in all; lower its sample or its limit");
  }

  SearchRunner runner(searched, call_options(request));
  const Stage sampling{.query = RandomSample{},
                       .where = where_of(body.find("filter"), *searched.schema)};
  const std::vector<collection::Ranked> sampled =
      runner.run({{.stage = &sampling, .limit = size, .where = where_has(vector)}});
  std::multimap<PointId, std::uint32_t> rows_by_id;
  for (const collection::ScoredRow& found : sampled.front().rows) {
    rows_by_id.emplace(PointId::of_record(runner.state().records.id(found.row)), found.row);
  }
  DistanceMatrix matrix;
  if (rows_by_id.size() >= 2) {
    collection::RowList sample;
    for (const auto& [id, row] : rows_by_id) {
      matrix.ids.push_back(id);
      sample.push_back(row);
    }
    matrix.entries = nearest_in_sample(runner, vector, sample, limit);
  }
  return matrix;
}

}  // namespace

std::string matrix_as_pairs(const SearchedCollection& searched, const Request& request) {
  const DistanceMatrix matrix = distance_matrix(searched, request);
  JsonWriter json;
  json.begin_object().key("pairs").begin_list();
  for (const auto& [row, column, score] : matrix.entries) {
    matrix.ids[row].write(json.begin_object().key("a"));
    matrix.ids[column].write(json.key("b"));
    json.key("score").number(score).end_object();
  }
  return json.end_list().end_object().take();
}

std::string matrix_as_offsets(const SearchedCollection& searched, const Request& request) {
  const DistanceMatrix matrix = distance_matrix(searched, request);
  JsonWriter rows;
  JsonWriter columns;
  JsonWriter scores;
  for (const auto& [row, column, score] : matrix.entries) {
    rows.whole(row);
    columns.whole(column);
    scores.number(score);
  }
  JsonWriter json;
  json.begin_object().key("offsets_row").begin_list().raw(rows.take()).end_list();
  json.key("offsets_col").begin_list().raw(columns.take()).end_list();
  json.key("scores").begin_list().raw(scores.take()).end_list();
  json.key("ids").begin_list();
  for (const PointId& id : matrix.ids) {
    id.write(json);
  }
  return json.end_list().end_object().take();
}

}  // namespace nearfield::server::qdrant
