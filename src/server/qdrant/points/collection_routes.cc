#include <functional>
#include <string>

#include "server/qdrant/api.h"
#include "server/qdrant/filter/key_path.h"
#include "server/qdrant/points/config.h"
#include "server/qdrant/points/handlers.h"
#include "server/qdrant/points/options.h"
#include "server/qdrant/points/schema.h"
#include "server/qdrant/wire/envelope.h"

namespace nearfield::server::qdrant {
namespace {

using NamedOptions = std::vector<std::pair<std::string_view, Json>>;

NamedOptions options_by_vector(const Json& request, std::string_view key) {
  const std::optional<Json> vectors = request.find(key);
  return vectors ? vectors->members() : NamedOptions();
}

/// Commits what `change` does to the collection and to its Config, together.
void change_config(Served& served, const CallOptions& options,
                   const std::function<void(Transaction&, Config&, const Schema&)>& change) {
  served.collection.transact(
      [&](Transaction& transaction) {
        Config config(transaction.properties());
        const std::string before = config.json();
        change(transaction, config, schema_from(transaction.fields(), transaction.properties()));
        if (config.json() != before) {
          transaction.set_property(kConfigProperty, config.json());
        }
      },
      options);
}

std::string list_collections(Catalog& catalog, const Request& /*request*/) {
  JsonWriter json;
  json.begin_object().key("collections").begin_list();
  for (const std::string& name : catalog.names()) {
    json.begin_object().key("name").text(name).end_object();
  }
  return json.end_list().end_object().take();
}

std::string collection_exists(Catalog& catalog, const Request& request) {
  return catalog.contains(request.segments.front()) ? R"({"exists":true})" : R"({"exists":false})";
}

std::string create_collection(Catalog& catalog, const Request& request) {
  const JsonDocument document(request.body);
  const Json body = document.root();
  check_create_collection(body);
  NamedOptions vectors = options_by_vector(body, "vectors");
  if (!vectors.empty() && is_unnamed_vector(body.at("vectors"))) {
    vectors = {{"", body.at("vectors")}};
  }
  for (auto& sparse : options_by_vector(body, "sparse_vectors")) {
    vectors.push_back(std::move(sparse));
  }
  if (vectors.size() > kMaxFields) {
    refuse("a collection may have at most ", kMaxFields, " vectors, and not ", vectors.size());
  }

  Config config(body);
  CollectionOptions options;
  for (const auto& [name, given] : vectors) {
    if (config.section("vectors").contains(name)) {
      refuse("two vectors have the name \"", name, "\"; dense and sparse ones share their names");
    }
    config.update_vector(name, given);
    const Field field = config.field_for(name);
    options.fields.emplace(field_name_for(name, field), field);
  }
  options.properties.emplace(kConfigProperty, config.json());
  catalog.create(request.segments.front(), options);
  return "true";
}

std::string delete_collection(Catalog& catalog, const Request& request) {
  return catalog.drop(request.segments.front(), call_options(request)) ? "true" : "false";
}

bool changes_graph(const Json& options) {
  const std::optional<Json> hnsw = options.find("hnsw_config");
  return hnsw && (hnsw->find("m") || hnsw->find("ef_construct"));
}

/// Keeps the settings of a graph that Qdrant's clients cannot give.
void follow_config(Transaction& transaction, const Config& config, const VectorSchema& vector) {
  if (vector.kind != VectorSchema::Kind::kDense) {
    return;
  }
  const IndexChoice held = std::get<Dense>(transaction.fields().at(vector.field)).index;
  IndexChoice wanted = config.index_for(vector.name);
  if (auto* graph = std::get_if<Hnsw>(&wanted); graph && std::holds_alternative<Hnsw>(held)) {
    graph->ef_search = std::get<Hnsw>(held).ef_search;
    graph->seed = std::get<Hnsw>(held).seed;
  }
  if (wanted != held) {
    transaction.set_index(vector.field, wanted);
  }
}

void apply_update(const Json& body, Transaction& transaction, Config& config,
                  const Schema& schema) {
  config.update(body);
  for (const auto& [name, options] : options_by_vector(body, "vectors")) {
    if (schema.vector(name).kind == VectorSchema::Kind::kSparse) {
      options.refuse("is a sparse vector, whose options belong in sparse_vectors");
    }
    config.update_vector(name, options);
    if (changes_graph(options)) {
      follow_config(transaction, config, schema.vector(name));
    }
  }
  for (const auto& [name, options] : options_by_vector(body, "sparse_vectors")) {
    if (schema.vector(name).kind != VectorSchema::Kind::kSparse) {
      options.refuse("is not a sparse vector, so its options belong in vectors");
    }
    config.update_vector(name, options);
    if (const auto modifier = options.find("modifier")) {
      transaction.set_idf(name, modifier->text() == "idf");
    }
  }
  if (changes_graph(body)) {
    for (const auto& [name, vector] : schema.vectors) {
      follow_config(transaction, config, vector);
    }
  }
}

std::string update_collection(Served& served, const Request& request) {
  const JsonDocument document(request.body);
  const Json body = document.root();
  check_update_collection(body);
  change_config(served, call_options(request), std::bind_front(apply_update, std::cref(body)));
  return "true";
}

std::string create_vector(Served& served, const Request& request) {
  const JsonDocument document(request.body);
  const Json body = document.root();
  check_create_vector(body);
  const std::string& name = request.segments.back();
  const Json options = body.find("dense") ? body.at("dense") : body.at("sparse");
  change_config(served, call_options(request),
                [&](Transaction& transaction, Config& config, const Schema& schema) {
                  Config with_it = config;
                  with_it.remove_vector(name);
                  with_it.update_vector(name, options);
                  const Field field = with_it.field_for(name);
                  // The library refuses a field that exists with other settings.
                  transaction.add_field(field_name_for(name, field), field);
                  if (!schema.vectors.contains(name)) {
                    config = with_it;
                  }
                });
  return update_result(served);
}

std::string delete_vector(Served& served, const Request& request) {
  const std::string& name = request.segments.back();
  change_config(served, call_options(request),
                [&](Transaction& transaction, Config& config, const Schema& schema) {
                  if (schema.vectors.contains(name)) {
                    transaction.drop_field(schema.vector(name).field);
                    config.remove_vector(name);
                  }
                });
  return update_result(served);
}

/// Sets or removes the stored parameters of a payload index.
std::string set_payload_index(Served& served, const Request& request, const KeyPath& key,
                              const std::optional<std::string>& params) {
  change_config(served, call_options(request), [&](Transaction&, Config& config, const Schema&) {
    Members indexes = config.section("payload_schema");
    if (indexes.erase(key.text()) > 0 || params) {
      if (params) {
        indexes.emplace(key.text(), *params);
      }
      config.set_section("payload_schema", indexes);
    }
  });
  return update_result(served);
}

std::string create_payload_index(Served& served, const Request& request) {
  const JsonDocument document(request.body);
  const Json body = document.root();
  body.allow_only({"field_name", "field_schema"});
  const Json params = body.at("field_schema");
  check_index_params(params);
  Members members;
  if (params.is_object()) {
    merge_options(members, params);
  }
  return set_payload_index(served, request, KeyPath::read(body.at("field_name")),
                           params.is_object() ? json_of(members) : params.dump());
}

std::string delete_payload_index(Served& served, const Request& request) {
  const std::optional<KeyPath> key = KeyPath::parse(request.segments.back());
  if (!key) {
    refuse('"', request.segments.back(), "\" is not a path of keys, such as a.b[].c");
  }
  return set_payload_index(served, request, *key, std::nullopt);
}

}  // namespace

void add_collection_routes(Routes& routes, Catalog& catalog) {
  using enum Verb;
  using enum Access;
  const auto add = [&](Verb verb, std::string_view pattern, Access access, auto handler) {
    routes.push_back(route_to(verb, pattern, access, catalog, handler));
  };
  add(kGet, "/collections", kRead, list_collections);
  add(kGet, "/collections/{name}", kRead, describe_collection);
  add(kGet, "/collections/{name}/exists", kRead, collection_exists);
  add(kPut, "/collections/{name}", kWrite, create_collection);
  add(kPatch, "/collections/{name}", kWrite, update_collection);
  add(kDelete, "/collections/{name}", kWrite, delete_collection);
  add(kPut, "/collections/{name}/vectors/{vector}", kWrite, create_vector);
  add(kDelete, "/collections/{name}/vectors/{vector}", kWrite, delete_vector);
  add(kPut, "/collections/{name}/index", kWrite, create_payload_index);
  add(kDelete, "/collections/{name}/index/{key}", kWrite, delete_payload_index);
  add_alias_routes(routes, catalog);
  add_snapshot_routes(routes, catalog);
}

}  // namespace nearfield::server::qdrant
