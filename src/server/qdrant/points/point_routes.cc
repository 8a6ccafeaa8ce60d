#include <algorithm>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "server/qdrant/api.h"
#include "server/qdrant/filter/facet.h"
#include "server/qdrant/filter/filter.h"
#include "server/qdrant/filter/order.h"
#include "server/qdrant/points/handlers.h"
#include "server/qdrant/points/id_index.h"
#include "server/qdrant/points/point_writer.h"
#include "server/qdrant/points/writes.h"
#include "server/qdrant/wire/envelope.h"

namespace nearfield::server::qdrant {
namespace {

template <WriteReader kRead>
std::string write_points(Served& served, const Request& request) {
  const JsonDocument document(request.body);
  const PointWrite write = kRead(document.root(), *schema_of(served));
  if (write.alone) {
    write.alone(served.collection, call_options(request));
  } else {
    served.collection.transact(write.in_transaction, call_options(request));
  }
  return update_result(served);
}

std::string write_batch(Served& served, const Request& request) {
  const JsonDocument document(request.body);
  document.root().allow_only({"operations"});
  const std::shared_ptr<const Schema> schema = schema_of(served);
  std::vector<PointWrite> writes;
  for (const Json& operation : document.root().at("operations").items()) {
    writes.push_back(read_operation(operation, *schema));
  }
  served.collection.transact(
      [&](Transaction& transaction) {
        for (const PointWrite& write : writes) {
          write.in_transaction(transaction);
        }
      },
      call_options(request));
  const std::string result = update_result(served);
  JsonWriter json;
  json.begin_list();
  for (std::size_t i = 0; i < writes.size(); ++i) {
    json.raw(result);
  }
  return json.end_list().take();
}

void write_point(JsonWriter& json, const PointWriter& writer, const Record& record) {
  writer.write_members(json.begin_object(), record);
  json.end_object();
}

std::string get_point(Served& served, const Request& request) {
  const std::optional<PointId> id = PointId::parse(request.segments.back());
  if (!id) {
    refuse('"', request.segments.back(), "\" is not a point ID: an unsigned integer or a UUID");
  }
  const std::shared_ptr<const Schema> schema = schema_of(served);
  const std::optional<Record> record =
      std::move(served.collection.get(schema->record_ids(std::span(&*id, 1))).front());
  if (!record) {
    throw HttpError(Status::kNotFound, "Not found: No point with id ", id->text(), " found");
  }
  JsonWriter json;
  write_point(json, PointWriter(schema, {.with_payload = true, .with_vector = true}), *record);
  return json.take();
}

std::string retrieve_points(Served& served, const Request& request) {
  const JsonDocument document(request.body);
  const Json body = document.root();
  body.allow_only({"ids", "with_payload", "with_vector", "with_vectors"});
  const std::shared_ptr<const Schema> schema = schema_of(served);
  const PointWriter writer(schema, body, {.with_payload = true});
  Strings ids;
  std::unordered_set<std::string> seen;
  for (std::string& id : schema->record_ids(body.at("ids"))) {
    if (seen.insert(id).second) {
      ids.push_back(std::move(id));
    }
  }
  JsonWriter json;
  json.begin_list();
  for (const auto& record : served.collection.get(ids, {.with_vectors = writer.needs_vectors()})) {
    if (record) {
      write_point(json, writer, *record);
    }
  }
  return json.end_list().take();
}

std::string scroll_points(Served& served, const Request& request) {
  const JsonDocument document(request.body);
  const Json body = document.root();
  body.allow_only(
      {"offset", "limit", "filter", "order_by", "with_payload", "with_vector", "with_vectors"});
  const std::shared_ptr<const Schema> schema = schema_of(served);
  const PointWriter writer(schema, body, {.with_payload = true});
  const std::string where = where_of(body.find("filter"), *schema);
  const std::optional<Json> offset = body.find("offset");
  const std::size_t limit =
      body.find("limit") ? std::min<std::uint64_t>(body.at("limit").whole(1), kMaxRows) : 10;
  const Snapshot snapshot = served.collection.snapshot();

  JsonWriter json;
  json.begin_object().key("points").begin_list();
  std::optional<PointId> next;
  if (const auto order_by = body.find("order_by")) {
    if (offset) {
      offset->refuse("cannot go with order_by; to page, give order_by a start_from");
    }
    for (const auto& [record, order_value] :
         OrderBy(*order_by, *schema)
             .page(snapshot, {where, limit, writer.needs_vectors(), call_options(request)})) {
      writer.write_members(json.begin_object(), record);
      json.key("order_value").raw(order_value).end_object();
    }
  } else {
    std::vector<Record> records =
        schema->id_index->page(snapshot, {.where = where,
                                          .from = offset ? PointId::read(*offset) : PointId{},
                                          .limit = limit + 1,
                                          .with_vectors = writer.needs_vectors(),
                                          .call = call_options(request)});
    if (records.size() > limit) {
      next = PointId::of_record(records.back().id);
      records.pop_back();
    }
    for (const Record& record : records) {
      write_point(json, writer, record);
    }
  }
  json.end_list().key("next_page_offset");
  if (next) {
    next->write(json);
  } else {
    json.null();
  }
  return json.end_object().take();
}

std::string count_points(Served& served, const Request& request) {
  const JsonDocument document(request.body);
  const Json body = document.root();
  body.allow_only({"filter", "exact"});
  const std::string where = where_of(body.find("filter"), *schema_of(served));
  const std::size_t count = served.collection.count(where, call_options(request));
  return JsonWriter().begin_object().key("count").whole(count).end_object().take();
}

}  // namespace

void add_point_routes(Routes& routes, Catalog& catalog) {
  using enum Verb;
  using enum Access;
  const auto add = [&](Verb verb, std::string_view pattern, Access access,
                       const CollectionHandler& handler) {
    routes.push_back(route_to(verb, pattern, access, catalog, handler));
  };
  add(kGet, "/collections/{name}/points/{id}", kRead, get_point);
  add(kPost, "/collections/{name}/points", kRead, retrieve_points);
  add(kPost, "/collections/{name}/points/scroll", kRead, scroll_points);
  add(kPost, "/collections/{name}/points/count", kRead, count_points);
  add(kPut, "/collections/{name}/points", kWrite, write_points<read_upsert>);
  add(kPost, "/collections/{name}/points/delete", kWrite, write_points<read_delete>);
  add(kPut, "/collections/{name}/points/vectors", kWrite, write_points<read_update_vectors>);
  add(kPost, "/collections/{name}/points/vectors/delete", kWrite,
      write_points<read_delete_vectors>);
  add(kPost, "/collections/{name}/points/payload", kWrite, write_points<read_set_payload>);
  add(kPut, "/collections/{name}/points/payload", kWrite, write_points<read_overwrite_payload>);
  add(kPost, "/collections/{name}/points/payload/delete", kWrite,
      write_points<read_delete_payload>);
  add(kPost, "/collections/{name}/points/payload/clear", kWrite, write_points<read_clear_payload>);
  add(kPost, "/collections/{name}/points/batch", kWrite, write_batch);
  add_facet_route(routes, catalog);
}

}  // namespace nearfield::server::qdrant
