#include "server/status/dashboard_search.h"

#include <algorithm>
#include <array>
#include <variant>

#include "base/stopwatch.h"
#include "server/qdrant/filter/filter.h"
#include "server/qdrant/points/schema.h"
#include "server/qdrant/wire/json.h"

namespace nearfield::server {
namespace {

using qdrant::Json;
using qdrant::JsonDocument;
using qdrant::JsonWriter;

JsonDocument parse_typed_json(const std::string& text, std::string_view advice) {
  try {
    return JsonDocument(text);
  } catch (const Error&) {
    refuse(advice);
  }
}

/// A filter is Qdrant's if it has one of that language's clauses.
std::string where_of_typed(const std::string& text, Served& served) {
  const JsonDocument document =
      parse_typed_json(text, R"(the filter must be JSON, such as {"year": {"$gte": 2020}})");
  const Json filter = document.root();
  const auto has_clause = [&](std::string_view clause) { return filter.find(clause).has_value(); };
  constexpr std::array kClauses{"must", "should", "must_not", "min_should"};
  return filter.is_object() && std::ranges::any_of(kClauses, has_clause)
             ? qdrant::where_of(filter, *qdrant::schema_of(served))
             : text;
}

std::vector<float> typed_vector(const std::string& text) {
  const bool has_brackets = text.find('[') != std::string::npos;
  const JsonDocument document =
      parse_typed_json(has_brackets ? text : '[' + text + ']',
                       "a vector must be numbers with commas between them, such as 0.1, 0.2");
  std::vector<float> vector;
  Json(document.root().element(), "the vector").append_floats(vector);
  return vector;
}

StoredVector vector_of_record(const Collection& collection, const std::string& id,
                              const std::string& field) {
  const std::optional<Record> record = collection.get({id}).front();
  if (!record) {
    throw HttpError(Status::kNotFound, "no record has the id \"", id, '"');
  }
  if (const auto found = record->vectors.find(field); found != record->vectors.end()) {
    return found->second;
  }
  if (!field.empty() || record->vector.empty()) {
    refuse("the record \"", id, "\" has no vector in that field");
  }
  return record->vector;
}

/// Views a stored vector as a batch of one query. The view also needs this object.
struct OneQueryView {
  std::array<std::int64_t, 2> offsets{};

  template <class Element>
  Query::Target operator()(const std::vector<Element>& vector) {
    return MatrixView::of(vector);
  }
  Query::Target operator()(const SparseVector& vector) {
    offsets[1] = std::ssize(vector.indices);
    return SparseView{offsets, vector.indices, vector.weights};
  }
  Query::Target operator()(const MultiVector& vector) {
    const std::size_t rows = vector.values.size() / vector.dim;
    offsets[1] = static_cast<std::int64_t>(rows);
    return MultiView{offsets, MatrixView::of(vector.values.data(), rows, vector.dim)};
  }
};

/// Metadata goes as pairs of texts, since JavaScript would round large integers.
void write_table_row(JsonWriter& json, const std::string& id, const std::string& metadata,
                     std::optional<float> score) {
  json.begin_object().key("id").text(id).key("score");
  score ? json.number(*score) : json.null();
  const JsonDocument document(metadata);
  json.key("metadata").begin_list();
  for (const auto& [key, value] : document.root().members()) {
    json.begin_list().text(key).text(value.is_text() ? value.text() : value.dump()).end_list();
  }
  json.end_list().end_object();
}

void write_listing(JsonWriter& json, const Collection& collection, const RecordsOptions& page) {
  const Stopwatch stopwatch;
  json.key("matches").whole(collection.count(page.where, page.call)).key("records").begin_list();
  RecordCursor cursor = collection.records(page);
  while (const std::optional<Record> record = cursor.next()) {
    write_table_row(json, record->id, record->metadata, std::nullopt);
  }
  json.end_list().key("seconds").number(stopwatch.seconds());
}

void write_search(JsonWriter& json, const Collection& collection, const RecordsOptions& page,
                  const Json& body) {
  enum class By : std::uint8_t { kText, kId, kVector };
  const auto by = static_cast<By>(body.at("by").choice({"text", "id", "vector"}));
  const std::string typed(body.at("query").text());
  const std::string field(body.at("field").text());
  Query query{.target = Strings{typed}, .field = field};
  QueryOptions options{
      .where = {page.where}, .offset = page.offset, .interrupt = page.call.interrupt};
  StoredVector vector;
  OneQueryView view;
  if (by == By::kId) {
    options.exclude = {{typed}};
  }
  if (by != By::kText) {
    vector = by == By::kId ? vector_of_record(collection, typed, field) : typed_vector(typed);
    query.target = std::visit(view, vector);
  }

  const Stopwatch stopwatch;
  const Hits hits = std::move(collection.search(query, *page.limit, options).front());
  json.key("seconds").number(stopwatch.seconds()).key("records").begin_list();
  for (const Hit& hit : hits) {
    write_table_row(json, hit.id, hit.metadata, hit.score);
  }
  json.end_list().key("plan").begin_object().key("device").text(hits.plan.device);
  json.key("method").text(to_string(hits.plan.method)).key("exact").boolean(hits.plan.exact);
  json.key("reason").text(hits.plan.reason).end_object();
}

}  // namespace

Response dashboard_search(Served& served, const Request& request) {
  constexpr std::size_t kMaxPageRows = 100;
  const JsonDocument document(request.body);
  const Json body = document.root();
  const RecordsOptions page{.where = where_of_typed(std::string(body.at("filter").text()), served),
                            .with_vectors = false,
                            .call = {.interrupt = request.interrupt},
                            .offset = body.at("offset").whole(0, kMaxRows),
                            .limit = body.at("limit").whole(1, kMaxPageRows)};
  JsonWriter json;
  json.begin_object();
  if (body.find("query")) {
    write_search(json, served.collection, page, body);
  } else {
    write_listing(json, served.collection, page);
  }
  return {.body = json.end_object().take()};
}

}  // namespace nearfield::server
