#include "server/qdrant/filter/facet.h"

#include <algorithm>
#include <map>

#include "server/qdrant/filter/conditions.h"
#include "server/qdrant/filter/filter.h"
#include "server/qdrant/filter/numbers.h"
#include "server/qdrant/wire/envelope.h"

namespace nearfield::server::qdrant {
namespace {

/// Keeps only the UUIDs, each in its usual form.
std::vector<Facet> uuid_facets(const std::vector<Facet>& strings) {
  std::map<PointId, std::size_t> counts;
  for (const Facet& facet : strings) {
    const std::string_view text = std::string_view(facet.value).substr(1, facet.value.size() - 2);
    if (const std::optional<PointId> id = PointId::parse(text); id && id->is_uuid) {
      counts[*id] += facet.count;
    }
  }
  std::vector<Facet> facets;
  facets.reserve(counts.size());
  for (const auto& [id, count] : counts) {
    facets.push_back({JsonWriter().text(id.text()).take(), count});
  }
  return facets;
}

/// Keeps only the whole numbers, each as an integer.
std::vector<Facet> integer_facets(const std::vector<Facet>& numbers) {
  std::vector<Facet> facets;
  for (const Facet& facet : numbers) {
    const JsonDocument document(facet.value);
    collection::Value number = collection::value_of(document.root().element());
    if (is_int64(number)) {
      number.is_float = false;
      facets.push_back({collection::json_of(number), facet.count});
    }
  }
  return facets;
}

/// The commonest values of the type of the key's index. Without such an index, they may be of any
/// type that a facet can have. Values of equal counts ascend.
std::vector<Facet> commonest_values(const Snapshot& snapshot, const FilteredKey& key,
                                    const FacetOptions& options) {
  const auto count = [&](const char* function, std::optional<std::size_t> limit) {
    return snapshot.facets(key.path + function, {options.where, limit, options.call});
  };
  std::vector<Facet> facets;
  if (key.is_indexed_as("keyword") || key.is_indexed_as("bool")) {
    facets = count(key.is_indexed_as("bool") ? ".booleans()" : ".strings()", options.limit);
  } else if (key.is_indexed_as("uuid")) {
    facets = uuid_facets(count(".strings()", std::nullopt));
  } else if (key.is_indexed_as("integer")) {
    const std::vector<Facet> numbers = count(".numbers()", options.limit);
    facets = integer_facets(numbers);
    if (facets.size() < numbers.size()) {  // Fractions have taken some of the places.
      facets = integer_facets(count(".numbers()", std::nullopt));
    }
  } else {
    for (const char* function : {".strings()", ".integers()", ".booleans()"}) {
      const std::vector<Facet> more = count(function, options.limit);
      facets.insert(facets.end(), more.begin(), more.end());
    }
  }
  std::ranges::stable_sort(facets, std::greater(), &Facet::count);
  facets.resize(std::min(facets.size(), *options.limit));
  return facets;
}

Response count_facet(Catalog& catalog, const Request& request) {
  constexpr std::size_t kDefaultLimit = 10;
  const std::shared_ptr<Served> served = catalog.open(request.segments.front());
  const std::shared_ptr<const Schema> schema = schema_of(*served);
  const JsonDocument document(request.body);
  const Json body = document.root();
  body.allow_only({"key", "limit", "filter", "exact"});
  const KeyPath key = KeyPath::read(body.at("key"));
  const std::optional<Json> limit = body.find("limit");
  if (const std::optional<Json> exact = body.find("exact")) {
    static_cast<void>(exact->boolean());  // The counts are exact either way.
  }
  const FacetOptions options{.where = where_of(body.find("filter"), *schema),
                             .limit = limit ? limit->whole(1) : kDefaultLimit,
                             .call = call_options(request)};

  JsonWriter json;
  json.begin_object().key("hits").begin_list();
  for (const Facet& facet :
       commonest_values(served->collection.snapshot(),
                        {key.where_key(), payload_index_of(key, *schema)}, options)) {
    json.begin_object().key("value").raw(facet.value).key("count").whole(facet.count).end_object();
  }
  return success(request, json.end_list().end_object().take());
}

}  // namespace

void add_facet_route(Routes& routes, Catalog& catalog) {
  routes.push_back(
      {.verb = Verb::kPost,
       .pattern = "/collections/{name}/facet",
       .access = Access::kRead,
       .handle = [&](const Request& request) { return count_facet(catalog, request); }});
}

}  // namespace nearfield::server::qdrant
