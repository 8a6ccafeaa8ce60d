#include "server/qdrant/points/handlers.h"

#include <memory>
#include <utility>

#include "server/qdrant/wire/envelope.h"
#include "server/qdrant/wire/json.h"

namespace nearfield::server::qdrant {

Route route_to(Verb verb, std::string_view pattern, Access access, Catalog& catalog,
               CatalogHandler handler) {
  const auto handle = [=, &catalog](const Request& request) {
    if (access == Access::kWrite) {
      catalog.require_writable();
    }
    return success(request, handler(catalog, request));
  };
  return {.verb = verb, .pattern = pattern, .access = access, .handle = handle};
}

Route route_to(Verb verb, std::string_view pattern, Access access, Catalog& catalog,
               CollectionHandler handler) {
  const auto handle = [access, handler = std::move(handler), &catalog](const Request& request) {
    if (access == Access::kWrite) {
      catalog.require_writable();
    }
    const std::string& name = request.segments.front();
    // If the collection was dropped or replaced meanwhile, nothing was written: so start again.
    for (std::shared_ptr<Served> served = catalog.open(name);;) {
      try {
        return success(request, handler(*served, request));
      } catch (const Error&) {
        std::shared_ptr<Served> latest = catalog.open(name);
        if (latest == served) {
          throw;
        }
        served = std::move(latest);
      }
    }
  };
  return {.verb = verb, .pattern = pattern, .access = access, .handle = handle};
}

std::string update_result(const Served& served) {
  JsonWriter json;
  json.begin_object().key("operation_id").whole(served.collection.last_known_snapshot().version());
  return json.key("status").text("completed").end_object().take();
}

}  // namespace nearfield::server::qdrant
