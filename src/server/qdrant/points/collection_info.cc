#include <algorithm>
#include <string>

#include "collection/engine/backlog.h"
#include "server/qdrant/filter/filter.h"
#include "server/qdrant/points/config.h"
#include "server/qdrant/points/handlers.h"
#include "server/qdrant/points/schema.h"
#include "server/qdrant/wire/envelope.h"

namespace nearfield::server::qdrant {
namespace {

std::string_view distance_of(Metric metric) {
  switch (metric) {
    case Metric::kCosine:
      return R"("Cosine")";
    case Metric::kDot:
      return R"("Dot")";
    case Metric::kEuclidean:
      return R"("Euclid")";
    case Metric::kHamming:
      break;
  }
  return R"("Manhattan")";
}

/// Makes a vector's options say what its graph is, if the library has given it another.
void correct_graph(Members& options, const IndexChoice& actual, const IndexChoice& configured) {
  const auto settings = [](const IndexChoice& index) {
    const auto* graph = std::get_if<Hnsw>(&index);
    return graph != nullptr ? std::pair(graph->m, graph->ef_construction)
                            : std::pair<std::size_t, std::size_t>();
  };
  if (const auto [m, ef] = settings(actual); settings(actual) != settings(configured)) {
    Members hnsw = members_at(options, "hnsw_config");
    hnsw["m"] = std::to_string(m);
    if (m > 0) {
      hnsw["ef_construct"] = std::to_string(std::max<std::size_t>(ef, 4));
    }
    options["hnsw_config"] = json_of(hnsw);
  }
}

std::string describe_dense(const VectorSchema& vector, const Field& field, const Config& config) {
  Members options = config.vector(vector.name);
  options["size"] = std::to_string(*vector.dim);
  options["distance"] = distance_of(vector.metric);
  const auto* dense = std::get_if<Dense>(&field);
  if ((dense != nullptr ? dense->storage : std::get<Multi>(field).storage) == Storage::kF16) {
    options.emplace("datatype", R"("float16")");
  }
  if (dense != nullptr) {
    options.erase("multivector_config");
    correct_graph(options, dense->index, config.index_for(vector.name));
  } else {
    options["multivector_config"] = R"({"comparator":"max_sim"})";
  }
  return json_of(options);
}

std::string describe_sparse(const VectorSchema& vector, const Config& config) {
  Members options = config.vector(vector.name);
  std::erase_if(options, [](const auto& option) {
    return option.first != "index" && option.first != "modifier";
  });
  if (vector.idf || options.contains("modifier")) {
    options["modifier"] = vector.idf ? R"("idf")" : R"("none")";
  }
  return json_of(options);
}

/// Qdrant's vectors all have a size, so one whose first write is yet to come is left out.
std::string describe_params(const Schema& schema, const Fields& fields, const Config& config) {
  Members dense;
  Members sparse;
  for (const auto& [name, vector] : schema.vectors) {
    if (vector.kind == VectorSchema::Kind::kSparse) {
      sparse[name] = describe_sparse(vector, config);
    } else if (vector.dim) {
      dense[name] = describe_dense(vector, fields.at(vector.field), config);
    }
  }
  Members params = config.section_or_defaults("params");
  params["vectors"] = dense.size() == 1 && dense.contains("") ? dense.at("") : json_of(dense);
  if (!sparse.empty()) {
    params["sparse_vectors"] = json_of(sparse);
  }
  return json_of(params);
}

std::string describe_config(const Schema& schema, const Fields& fields, const Config& config) {
  Members members{{"params", describe_params(schema, fields, config)},
                  {"hnsw_config", json_of(config.section_or_defaults("hnsw_config"))},
                  {"optimizer_config", json_of(config.section_or_defaults("optimizers_config"))},
                  {"wal_config", json_of(config.section_or_defaults("wal_config"))},
                  {"strict_mode_config", R"({"enabled":false})"}};
  for (const char* name : {"quantization_config", "metadata"}) {
    if (const Members section = config.section(name); !section.empty()) {
      members[name] = json_of(section);
    }
  }
  return json_of(members);
}

std::string describe_indexes(const Schema& schema, const Snapshot& snapshot,
                             const CallOptions& options) {
  JsonWriter json;
  json.begin_object();
  for (const auto& [key, index] : schema.payload_indexes) {
    const JsonDocument has_value(
        concat(R"({"must_not":{"is_empty":{"key":)", JsonWriter().text(key).take(), "}}}"));
    json.key(key).begin_object().key("data_type").text(index.type);
    if (!index.params.empty()) {
      json.key("params").raw(index.params);
    }
    json.key("points").whole(snapshot.count(where_of(has_value.root(), schema), options));
    json.end_object();
  }
  return json.end_object().take();
}

/// The vectors that a search finds through a graph or an inverted index, give or take the records
/// that lack one.
std::size_t count_indexed(const Schema& schema, const CollectionInfo& info) {
  std::size_t count = 0;
  for (const auto& [name, vector] : schema.vectors) {
    const auto field = info.fields.find(vector.field);
    const auto* dense = field != info.fields.end() ? std::get_if<Dense>(&field->second) : nullptr;
    const bool walks = dense != nullptr && std::holds_alternative<Hnsw>(dense->index) &&
                       info.records >= vector.exact_below;
    count += walks || vector.kind == VectorSchema::Kind::kSparse ? info.records : 0;
  }
  return count - std::min(count, info.unlinked);
}

}  // namespace

std::string describe_collection(Served& served, const Request& request) {
  const Snapshot snapshot = served.collection.snapshot();
  const CollectionInfo info = served.collection.info();
  const Fields fields = snapshot.fields();
  const Schema schema = schema_from(fields, snapshot.properties());
  const std::size_t indexed = count_indexed(schema, info);
  // Clients wait for green after a bulk load, until the graph has the new points.
  const bool is_linking = !info.read_only && info.records > 0 &&
                          collection::Backlog(collection::state_of(snapshot), nullptr).unlinked > 1;

  JsonWriter json;
  json.begin_object().key("status").text(is_linking ? "yellow" : "green");
  json.key("optimizer_status").text("ok").key("segments_count").whole(1);
  json.key("points_count").whole(snapshot.size()).key("indexed_vectors_count").whole(indexed);
  json.key("config").raw(describe_config(schema, fields, Config(snapshot.properties())));
  json.key("payload_schema").raw(describe_indexes(schema, snapshot, call_options(request)));
  return json.key("update_queue").raw(R"({"length":0})").end_object().take();
}

}  // namespace nearfield::server::qdrant
