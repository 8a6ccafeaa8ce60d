// The routes of Qdrant's REST API. The catalog must outlive them.
#pragma once

#include "server/catalog/catalog.h"
#include "server/http/route.h"

namespace nearfield::server::qdrant {

/// Collections, their vectors and payload indexes, aliases and snapshots.
void add_collection_routes(Routes& routes, Catalog& catalog);
/// Writes of points, retrieve, scroll, count and facet.
void add_point_routes(Routes& routes, Catalog& catalog);
/// `query`, the older `search`, `recommend` and `discover`, and distance matrices.
void add_query_routes(Routes& routes, Catalog& catalog);
/// Clusters, shards and the like, which are refused by name.
void add_unsupported_routes(Routes& routes);

}  // namespace nearfield::server::qdrant
