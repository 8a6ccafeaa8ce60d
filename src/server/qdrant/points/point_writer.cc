#include "server/qdrant/points/point_writer.h"

#include <algorithm>
#include <utility>

#include "server/qdrant/points/vectors.h"

namespace nearfield::server::qdrant {
namespace {

std::vector<const VectorSchema*> all_vectors(const Schema& schema) {
  std::vector<const VectorSchema*> all;
  all.reserve(schema.vectors.size());
  for (const auto& [name, vector] : schema.vectors) {
    all.push_back(&vector);
  }
  return all;
}

/// A record's own value of that key stays.
std::string with_original_id(std::string_view metadata, std::string_view id) {
  const JsonDocument document(metadata);
  JsonWriter json;
  json.begin_object();
  bool has_key = false;
  for (const auto [key, value] : dom::object(document.root().element())) {
    json.key(key).value(value);
    has_key = has_key || key == kOriginalIdKey;
  }
  if (!has_key) {
    json.key(kOriginalIdKey).text(id);
  }
  return json.end_object().take();
}

}  // namespace

PointWriter::PointWriter(std::shared_ptr<const Schema> schema, Defaults defaults)
    : schema_(std::move(schema)),
      payload_(defaults.with_payload),
      vectors_(defaults.with_vector ? std::optional(all_vectors(*schema_)) : std::nullopt) {}

PointWriter::PointWriter(std::shared_ptr<const Schema> schema, const Json& request,
                         Defaults defaults)
    : schema_(std::move(schema)), payload_(request.find("with_payload"), defaults.with_payload) {
  std::optional<Json> wanted = request.find("with_vector");
  if (!wanted) {
    wanted = request.find("with_vectors");
  }
  if (wanted && wanted->is_list()) {
    vectors_.emplace();
    for (const Json& name : wanted->items()) {
      if (const VectorSchema* vector = &schema_->vector(name.text());
          std::ranges::count(*vectors_, vector) == 0) {
        vectors_->push_back(vector);
      }
    }
  } else if (wanted ? wanted->boolean() : defaults.with_vector) {
    vectors_ = all_vectors(*schema_);
  }
}

void PointWriter::write_members(JsonWriter& json, const Record& record) const {
  write_id_and_payload(json, record.id, record.metadata);
  write_vectors(json, record.vector, record.vectors);
}

void PointWriter::write_members(JsonWriter& json, const Hit& hit) const {
  write_id_and_payload(json, hit.id, hit.metadata);
  // Beside named vectors, a hit's `vector` may be any field's.
  write_vectors(json, hit.vectors.empty() ? std::span(hit.vector) : std::span<const float>(),
                hit.vectors);
}

void PointWriter::write_id_and_payload(JsonWriter& json, std::string_view id,
                                       std::string_view metadata) const {
  const std::optional<PointId> own = PointId::parse(id);
  (own ? *own : PointId::of_record(id)).write(json.key("id"));
  if (!payload_.is_wanted()) {
    return;
  }
  if (own) {
    payload_.write(json.key("payload"), metadata);
  } else {
    payload_.write(json.key("payload"), with_original_id(metadata, id));
  }
}

void PointWriter::write_vectors(JsonWriter& json, std::span<const float> unnamed,
                                const NamedVectors& named) const {
  if (!vectors_) {
    return;
  }
  const auto has = [&](const VectorSchema* vector) {
    return named.contains(vector->field) || (vector->field.empty() && !unnamed.empty());
  };
  const auto write = [&](const VectorSchema& vector) {
    const auto found = named.find(vector.field);
    found != named.end() ? write_vector(json, found->second, vector)
                         : write_dense(json, unnamed, vector);
  };
  json.key("vector");
  if (const auto first = std::ranges::find_if(*vectors_, has);
      std::ranges::count_if(*vectors_, has) == 1 && (*first)->name.empty()) {
    write(**first);
    return;
  }
  json.begin_object();
  for (const VectorSchema* vector : *vectors_) {
    if (has(vector)) {
      json.key(vector->name);
      write(*vector);
    }
  }
  json.end_object();
}

}  // namespace nearfield::server::qdrant
