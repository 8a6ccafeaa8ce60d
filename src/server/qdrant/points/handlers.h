// What the routes of this folder share.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "server/catalog/catalog.h"
#include "server/http/route.h"

namespace nearfield::server::qdrant {

/// Each returns the response's "result", as JSON.
using CatalogHandler = std::string (*)(Catalog& catalog, const Request& request);
using CollectionHandler = std::function<std::string(Served& served, const Request& request)>;

/// A route with Access::kWrite is refused if the catalog is read-only.
[[nodiscard]] Route route_to(Verb verb, std::string_view pattern, Access access, Catalog& catalog,
                             CatalogHandler handler);
/// As above, for a route whose first placeholder is a collection that must exist.
[[nodiscard]] Route route_to(Verb verb, std::string_view pattern, Access access, Catalog& catalog,
                             CollectionHandler handler);

/// Qdrant's UpdateResult, for a write that has just returned.
[[nodiscard]] std::string update_result(const Served& served);

/// Qdrant's CollectionInfo.
[[nodiscard]] std::string describe_collection(Served& served, const Request& request);

void add_alias_routes(Routes& routes, Catalog& catalog);
void add_snapshot_routes(Routes& routes, Catalog& catalog);

}  // namespace nearfield::server::qdrant
