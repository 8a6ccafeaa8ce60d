#include "server/qdrant/points/writes.h"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "server/http/message.h"
#include "server/qdrant/filter/filter.h"
#include "server/qdrant/filter/payload.h"
#include "server/qdrant/points/vector_batch.h"

namespace nearfield::server::qdrant {
namespace {

/// The points that a write is for: those with these ids, or else those that match.
struct PointSelection {
  std::optional<Strings> ids{};
  std::optional<std::string> where{};
};

PointSelection read_selection(const Json& request, const Schema& schema) {
  const std::optional<Json> points = request.find("points");
  const std::optional<Json> filter = request.find("filter");
  if (points.has_value() == filter.has_value()) {
    request.refuse(R"(must have either "points" or "filter")");
  }
  return points ? PointSelection{.ids = schema.record_ids(*points)}
                : PointSelection{.where = where_of(filter, schema)};
}

std::optional<std::string> read_update_filter(const Json& request, const Schema& schema) {
  const std::optional<Json> filter = request.find("update_filter");
  return filter ? std::optional(where_of(filter, schema)) : std::nullopt;
}

template <class Target>
void require_points(Target& target, const Strings& ids) {
  const std::vector records = target.get(ids, {.with_vectors = false});
  if (const auto missing = std::ranges::find_if(records, [](const auto& one) { return !one; });
      missing != records.end()) {
    throw HttpError(Status::kNotFound, "Not found: No point with id ",
                    PointId::of_record(ids[missing - records.begin()]).text(), " found");
  }
}

Json require_object(Json payload) {
  if (!payload.is_object()) {
    payload.refuse("must be an object");
  }
  return payload;
}

/// Leaves out the original id that PointWriter adds, so that writing a point back changes nothing.
std::string metadata_for(const Json& payload, std::string_view record_id) {
  const auto original = payload.find(kOriginalIdKey);
  if (!original || !original->is_text() || original->text() != record_id ||
      PointId::parse(record_id)) {
    return payload.dump();
  }
  JsonWriter json;
  json.begin_object();
  for (const auto [key, value] : dom::object(payload.element())) {
    if (key != kOriginalIdKey) {
      json.key(key).value(value);
    }
  }
  return json.end_object().take();
}

struct NewPoints {
  Strings ids{};
  VectorBatch vectors{};
  Strings metadata{};

  void add_payload(const std::optional<Json>& payload) {
    const bool has_one = payload && !payload->is_null();
    metadata.push_back(has_one ? metadata_for(*payload, ids[metadata.size()]) : "{}");
  }
};

NewPoints read_point_list(const Json& list, const Schema& schema) {
  const std::vector<Json> points = list.items();
  std::vector<PointId> ids(points.size());
  std::ranges::transform(points, ids.begin(),
                         [](const Json& point) { return PointId::read(point.at("id")); });
  NewPoints read{.ids = schema.record_ids(ids)};
  for (std::size_t place = 0; place < points.size(); ++place) {
    points[place].allow_only({"id", "vector", "payload"});
    for (const auto& [name, vector] : named_vectors(points[place].at("vector"))) {
      read.vectors.add(place, schema.vector(name), vector);
    }
    read.add_payload(points[place].find("payload"));
  }
  return read;
}

NewPoints read_point_columns(const Json& batch, const Schema& schema) {
  batch.allow_only({"ids", "vectors", "payloads"});
  NewPoints read{.ids = schema.record_ids(batch.at("ids"))};
  const auto one_for_each = [&](const Json& column) {
    std::vector<Json> items = column.items();
    if (items.size() != read.ids.size()) {
      column.refuse("has ", items.size(), " items, but there are ", read.ids.size(), " ids");
    }
    return items;
  };
  for (const auto& [name, column] : named_vectors(batch.at("vectors"))) {
    std::size_t place = 0;
    for (const Json& vector : one_for_each(column)) {
      read.vectors.add(place++, schema.vector(name), vector);
    }
  }
  if (const auto payloads = batch.find("payloads")) {
    for (const Json& payload : one_for_each(*payloads)) {
      read.add_payload(payload);
    }
  }
  return read;
}

PointWrite payload_change(const Json& request, const Schema& schema, Modifier change) {
  return PointWrite::of([chosen = read_selection(request, schema), change = std::move(change)](
                            auto& target, const CallOptions& options) {
    if (chosen.ids) {
      require_points(target, *chosen.ids);
    }
    target.modify({.ids = chosen.ids, .where = chosen.where, .call = options}, change);
  });
}

}  // namespace

PointWrite read_upsert(const Json& request, const Schema& schema) {
  request.allow_only({"points", "batch", "update_filter", "update_mode"});
  const std::optional<Json> batch = request.find("batch");
  if (batch.has_value() == request.find("points").has_value()) {
    request.refuse(R"(must have either "points" or "batch")");
  }
  UpsertOptions conditions{.where = read_update_filter(request, schema)};
  if (const auto mode = request.find("update_mode")) {
    const std::size_t choice = mode->choice({"upsert", "insert_only", "update_only"});
    conditions.skip_existing = choice == 1;
    conditions.skip_new = choice == 2;
  }
  NewPoints points =
      batch ? read_point_columns(*batch, schema) : read_point_list(request.at("points"), schema);
  return PointWrite::of(
      [points = std::move(points), conditions](auto& target, const CallOptions& call) {
        UpsertOptions options = conditions;
        options.call = call;
        target.upsert(points.ids, points.vectors.views(), points.metadata, options);
      });
}

PointWrite read_delete(const Json& request, const Schema& schema) {
  request.allow_only({"points", "filter"});
  PointSelection chosen = read_selection(request, schema);
  if (chosen.where == "{}") {
    // Qdrant's empty filter deletes every point, but the library refuses an empty one.
    chosen.where = R"({"$id":{"$exists":true}})";
  }
  return PointWrite::of([chosen = std::move(chosen)](auto& target, const CallOptions& options) {
    target.remove({.ids = chosen.ids, .where = chosen.where, .call = options});
  });
}

PointWrite read_update_vectors(const Json& request, const Schema& schema) {
  request.allow_only({"points", "update_filter"});
  // The vectors of a point that is given twice are merged, and the later one wins.
  std::map<PointId, std::map<std::string_view, Json>> merged;
  for (const Json& point : request.at("points").items()) {
    point.allow_only({"id", "vector"});
    auto& own = merged[PointId::read(point.at("id"))];
    for (const auto& [name, vector] : named_vectors(point.at("vector"))) {
      own.insert_or_assign(name, vector);
    }
    if (own.empty()) {
      point.refuse("has no vector to update");
    }
  }
  std::vector<PointId> ids;
  VectorBatch vectors;
  for (const auto& [id, own] : merged) {
    for (const auto& [name, vector] : own) {
      vectors.add(ids.size(), schema.vector(name), vector);
    }
    ids.push_back(id);
  }
  return PointWrite::of(
      [ids = schema.record_ids(ids), vectors = std::move(vectors),
       where = read_update_filter(request, schema)](auto& target, const CallOptions& options) {
        require_points(target, ids);
        target.update(ids, {}, {.call = options, .where = where, .vectors = vectors.views()});
      });
}

PointWrite read_delete_vectors(const Json& request, const Schema& schema) {
  request.allow_only({"points", "filter", "vector", "vectors"});
  Strings fields;
  for (const Json& name : request.at(request.find("vectors") ? "vectors" : "vector").items()) {
    fields.push_back(schema.vector(name.text()).field);
  }
  return {[fields, chosen = read_selection(request, schema)](Transaction& transaction) {
    Strings ids = chosen.ids ? *chosen.ids : transaction.ids(*chosen.where);
    if (chosen.ids) {
      require_points(transaction, ids);
      std::ranges::sort(ids);
      ids.erase(std::ranges::unique(ids).begin(), ids.end());
    }
    std::vector<std::size_t> places(ids.size());
    std::iota(places.begin(), places.end(), std::size_t{0});
    UpdateOptions options;
    for (const std::string& field : fields) {
      options.vectors[field] = {.records = std::span<const std::size_t>(), .removed = places};
    }
    transaction.update(ids, {}, options);
  }};
}

PointWrite read_set_payload(const Json& request, const Schema& schema) {
  request.allow_only({"payload", "key", "points", "filter"});
  const dom::element changes = require_object(request.at("payload")).element();
  const std::optional<Json> key = request.find("key");
  return payload_change(request, schema,
                        [changes, path = key ? std::optional(KeyPath::read(*key)) : std::nullopt](
                            std::string_view /*id*/, std::string_view metadata) {
                          return with_payload_set(metadata, changes, path);
                        });
}

PointWrite read_overwrite_payload(const Json& request, const Schema& schema) {
  // Qdrant takes a "key" here too, and then overwrites the whole payload all the same.
  request.allow_only({"payload", "points", "filter"});
  return payload_change(request, schema,
                        [payload = require_object(request.at("payload"))](
                            std::string_view id, std::string_view /*metadata*/) {
                          return metadata_for(payload, id);
                        });
}

PointWrite read_delete_payload(const Json& request, const Schema& schema) {
  request.allow_only({"keys", "points", "filter"});
  std::vector<KeyPath> keys;
  for (const Json& key : request.at("keys").items()) {
    keys.push_back(KeyPath::read(key));
  }
  return payload_change(request, schema,
                        [keys](std::string_view /*id*/, std::string_view metadata) {
                          return with_keys_deleted(metadata, keys);
                        });
}

PointWrite read_clear_payload(const Json& request, const Schema& schema) {
  request.allow_only({"points", "filter"});
  return payload_change(request, schema, [](std::string_view, std::string_view) { return "{}"; });
}

PointWrite read_operation(const Json& operation, const Schema& schema) {
  constexpr std::array<std::pair<std::string_view, WriteReader>, 8> kReaders{{
      {"upsert", read_upsert},
      {"delete", read_delete},
      {"update_vectors", read_update_vectors},
      {"delete_vectors", read_delete_vectors},
      {"set_payload", read_set_payload},
      {"overwrite_payload", read_overwrite_payload},
      {"delete_payload", read_delete_payload},
      {"clear_payload", read_clear_payload},
  }};
  const bool has_one = operation.members().size() == 1;
  for (const auto& [name, read] : kReaders) {
    if (const auto request = has_one ? operation.find(name) : std::nullopt) {
      return read(*request, schema);
    }
  }
  operation.refuse(R"(must have just one operation, such as "upsert" or "set_payload")");
}

}  // namespace nearfield::server::qdrant
