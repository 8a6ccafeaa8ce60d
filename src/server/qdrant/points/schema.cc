#include "server/qdrant/points/schema.h"

#include <algorithm>
#include <mutex>
#include <utility>
#include <vector>

#include "server/qdrant/points/config.h"
#include "server/qdrant/points/id_index.h"

namespace nearfield::server::qdrant {
namespace {

std::size_t exact_below(const Dense& dense, const VectorSchema& vector, const Config& config) {
  const bool is_always_exact = dense.index == IndexChoice(Index::kFlat) && !dense.quantized;
  const bool is_never_exact = dense.quantized && dense.quantized->originals == Originals::kNone &&
                              dense.metric != Metric::kHamming;
  if (is_always_exact || is_never_exact) {
    return 0;
  }
  const std::size_t value_bytes = vector.is_uint8 ? 1 : dense.storage == Storage::kF16 ? 2 : 4;
  return config.exact_below(dense.dim.value_or(1) * value_bytes);
}

std::optional<VectorSchema> vector_schema_of(const std::string& name, const Field& field,
                                             const Config& config) {
  VectorSchema vector{.name = name == kUnnamedMultiField ? "" : name, .field = name};
  vector.is_uint8 = has_text(config.vector(vector.name), "datatype", "uint8");
  if (const auto* dense = std::get_if<Dense>(&field)) {
    // The library gives the field "" to every collection that has no other.
    if (name.empty() && !dense->dim && config.is_from_client()) {
      return std::nullopt;
    }
    vector.dim = dense->dim;
    vector.metric = dense->metric;
    vector.exact_below = exact_below(*dense, vector, config);
  } else if (const auto* multi = std::get_if<Multi>(&field)) {
    vector.kind = VectorSchema::Kind::kMulti;
    vector.dim = multi->dim;
    vector.metric = multi->metric;
  } else if (const auto* sparse = std::get_if<Sparse>(&field)) {
    vector.kind = VectorSchema::Kind::kSparse;
    vector.idf = sparse->idf;
    vector.is_uint8 = false;
  } else {
    return std::nullopt;
  }
  return vector;
}

/// What is attached to each Served.
class SchemaCache {
 public:
  explicit SchemaCache(const Collection& collection) : collection_(collection), ids_(collection) {}

  std::shared_ptr<const Schema> get(bool may_block) {
    const Snapshot snapshot = collection_.last_known_snapshot();
    const std::scoped_lock lock(mutex_);
    if (version_ != snapshot.schema_version()) {
      Schema schema = schema_from(snapshot.fields(), snapshot.properties());
      nonblocking_ = std::make_shared<const Schema>(schema);
      schema.id_index = &ids_;
      blocking_ = std::make_shared<const Schema>(std::move(schema));
      version_ = snapshot.schema_version();
    }
    return may_block ? blocking_ : nonblocking_;
  }

 private:
  const Collection& collection_;
  IdIndex ids_;
  std::mutex mutex_;  ///< Guards the rest.
  std::uint64_t version_ = 0;
  std::shared_ptr<const Schema> blocking_;
  std::shared_ptr<const Schema> nonblocking_;
};

}  // namespace

Schema schema_from(const Fields& fields, const Properties& properties) {
  const Config config(properties);
  Schema schema;
  for (const auto& [name, field] : fields) {
    if (const std::optional<VectorSchema> vector = vector_schema_of(name, field, config)) {
      schema.vectors.emplace(vector->name, *vector);
    }
  }
  for (const auto& [key, params] : config.section("payload_schema")) {
    const JsonDocument document(params);
    const Json index(document.root().element(), concat("the stored index of \"", key, '"'));
    schema.payload_indexes[key] = index.is_object()
                                      ? PayloadIndex{std::string(index.at("type").text()), params}
                                      : PayloadIndex{std::string(index.text())};
  }
  return schema;
}

std::shared_ptr<const Schema> schema_of(Served& served) {
  return served.attached<SchemaCache>().get(/*may_block=*/true);
}

std::shared_ptr<const Schema> nonblocking_schema_of(Served& served) {
  return served.attached<SchemaCache>().get(/*may_block=*/false);
}

const VectorSchema& Schema::vector(std::string_view name) const {
  const auto found = vectors.find(name);
  if (found == vectors.end()) {
    std::string names;
    for (const auto& [other, vector] : vectors) {
      names += names.empty() ? "" : ", ";
      names += other.empty() ? "an unnamed vector" : other;
    }
    refuse("Wrong input: Not existing vector name error: ", name, " (the collection has ",
           names.empty() ? "no vectors" : names, ")");
  }
  return found->second;
}

Strings Schema::record_ids(std::span<const PointId> ids) const {
  if (std::ranges::any_of(ids, &PointId::is_uuid)) {
    if (id_index == nullptr) {
      throw WouldBlock();
    }
    return id_index->record_ids(ids);
  }
  Strings texts(ids.size());
  std::ranges::transform(ids, texts.begin(), &PointId::text);
  return texts;
}

Strings Schema::record_ids(const Json& ids) const {
  std::vector<PointId> points;
  for (const Json& id : ids.items()) {
    points.push_back(PointId::read(id));
  }
  return record_ids(points);
}

std::string Schema::record_id(const Json& id) const {
  const PointId point = PointId::read(id);
  return record_ids(std::span(&point, 1)).front();
}

}  // namespace nearfield::server::qdrant
