#include <utility>

#include "nearfield/stats.h"
#include "server/http/http_server.h"
#include "server/status/status.h"

namespace nearfield::server {
namespace {

/// The version of Qdrant's API that is served. Its clients warn if theirs is more than one minor
/// version away.
constexpr std::string_view kQdrantApiVersion = "1.21.0";

/// A public route that is answered on the I/O thread, so that busy workers cannot delay it.
Route constant_route(std::string_view pattern, const Response& response) {
  return {.pattern = pattern,
          .access = Access::kPublic,
          .handle = [response](const Request&) { return response; },
          .try_without_blocking =
              [response](const Request&, const Reply& reply) {
                reply([&response] { return response; });
                return true;
              }};
}

}  // namespace

void add_health_routes(Routes& routes, const HttpServer& http) {
  routes.push_back(constant_route(
      "/", {.body = concat(R"({"title":"nearfield )", version(), R"(, with Qdrant's REST API",)",
                           R"("version":")", kQdrantApiVersion, "\"}")}));
  for (const auto& [pattern, text] :
       {std::pair("/healthz", "healthz check passed"), std::pair("/livez", "livez check passed"),
        std::pair("/readyz", "readyz check passed")}) {
    routes.push_back(constant_route(pattern, {.content_type = "text/plain", .body = text}));
  }
  routes.push_back({.pattern = "/metrics",
                    .access = Access::kRead,
                    .handle = [&http](const Request&) -> Response {
                      return {.content_type = "text/plain; version=0.0.4",
                              .body = http.prometheus() + stats().prometheus()};
                    }});
}

}  // namespace nearfield::server
