// The routes that are about the server itself. What they are given must outlive them.
#pragma once

#include "server/catalog/catalog.h"
#include "server/http/route.h"

namespace nearfield::server {

class HttpServer;

/// `/`, the health checks, and `/metrics`.
void add_health_routes(Routes& routes, const HttpServer& http);
/// `/dashboard`, and the JSON that it reads.
void add_dashboard_routes(Routes& routes, Catalog& catalog);

}  // namespace nearfield::server
