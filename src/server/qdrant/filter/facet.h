#pragma once

#include "server/catalog/catalog.h"
#include "server/http/route.h"

namespace nearfield::server::qdrant {

/// POST /collections/{name}/facet. The catalog must outlive the route.
void add_facet_route(Routes& routes, Catalog& catalog);

}  // namespace nearfield::server::qdrant
