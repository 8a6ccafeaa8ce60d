#include <array>
#include <string_view>

#include "server/qdrant/api.h"

namespace nearfield::server::qdrant {
namespace {

struct UnsupportedRoute {
  std::string_view pattern;
  std::string_view reason;
};

constexpr std::string_view kNoCluster = "Qdrant's cluster routes: it is one server";
constexpr std::string_view kNoShards =
    "shards or shard keys: a collection is one file, and a filter can keep tenants apart";
constexpr std::string_view kNoTelemetry = "Qdrant's telemetry and issues: see /metrics";

constexpr std::array<UnsupportedRoute, 15> kUnsupportedRoutes{{
    {"/cluster", kNoCluster},
    {"/cluster/{action}", kNoCluster},
    {"/cluster/peer/{peer}", kNoCluster},
    {"/collections/{name}/cluster", kNoCluster},
    {"/collections/{name}/shards", kNoShards},
    {"/collections/{name}/shards/delete", kNoShards},
    {"/collections/{name}/shards/{shard}/snapshot", kNoShards},
    {"/collections/{name}/shards/{shard}/snapshots", kNoShards},
    {"/collections/{name}/shards/{shard}/snapshots/{snapshot}", kNoShards},
    {"/collections/{name}/optimizations", "reports on Qdrant's optimizers: it has none"},
    {"/snapshots", "snapshots of the whole storage: take one of each collection"},
    {"/snapshots/{snapshot}", "snapshots of the whole storage: take one of each collection"},
    {"/quotas", "quotas"},
    {"/telemetry", kNoTelemetry},
    {"/issues", kNoTelemetry},
}};

}  // namespace

void add_unsupported_routes(Routes& routes) {
  for (const UnsupportedRoute& route : kUnsupportedRoutes) {
    for (const Verb verb : {Verb::kGet, Verb::kPost, Verb::kPut, Verb::kDelete}) {
      routes.push_back({.verb = verb,
                        .pattern = route.pattern,
                        .access = Access::kRead,
                        .handle = [&route](const Request&) -> Response {
                          refuse("nearfield does not support ", route.reason);
                        }});
    }
  }
}

}  // namespace nearfield::server::qdrant
