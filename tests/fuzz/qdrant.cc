// An input is a request on each line: its method, its target and its body, with spaces between.
// The requests go to Qdrant's routes, without sockets, on a folder that has the collection "c".
#include <algorithm>
#include <exception>
#include <string>

#include "server/catalog/catalog.h"
#include "server/http/failure.h"
#include "server/http/router.h"
#include "server/qdrant/api.h"
#include "support/temporary.h"
#include "target.h"

namespace nearfield::fuzz {
namespace {

constexpr std::string_view kFirstRequests =
    R"(PUT /collections/c {"vectors":{"d":{"size":2,"distance":"Cosine"},)"
    R"("m":{"size":2,"distance":"Dot","multivector_config":{"comparator":"max_sim"}}},)"
    R"("sparse_vectors":{"s":{"modifier":"idf"}}})"
    "\n"
    R"(PUT /collections/c/points {"points":[{"id":1,"payload":{"n":1,"t":"red fox","o":[{"k":2}]},)"
    R"("vector":{"d":[1,0],"m":[[1,0],[0,1]],"s":{"indices":[7],"values":[1]}}},)"
    R"({"id":2,"vector":{"d":[1,1]},"payload":{"n":2.5,"t":"fox","g":{"lat":1,"lon":2}}},)"
    R"({"id":"8932f937-d72c-4106-812f-20bd9faed9f6","vector":{"d":[0,1]}}]})";

std::vector<std::string> qdrant_seeds() {
  const std::string points = "/collections/c/points";
  const std::string filter =
      R"("filter":{"should":[{"key":"n","range":{"gte":1}},{"key":"t","match":{"text":"fox"}},)"
      R"({"nested":{"key":"o","filter":{"must":{"key":"k","match":{"any":[2]}}}}},)"
      R"({"key":"g","geo_radius":{"center":{"lat":1,"lon":2},"radius":9}}],)"
      R"("must_not":[{"has_id":[9]},{"is_null":{"key":"o[].k"}}]})";
  const std::string query = "POST " + points + "/query";
  const std::string alias = R"({"create_alias":{"collection_name":"c","alias_name":"a"}})";
  const std::string index = R"(PUT /collections/c/index {"field_name":"n","field_schema":"float"})";
  return {
      R"(PUT /collections/e {"vectors":{"size":3,"distance":"Euclid"},"hnsw_config":{"m":8}}
GET /collections/e
DELETE /collections/e)",
      R"(POST /collections/aliases {"actions":[)" + alias + "]}\nGET /collections/a/points/1",
      index + "\nPOST " + points + R"(/scroll {"order_by":"n","with_vector":true,)" + filter + "}",
      "PUT " + points + R"(?wait=true {"batch":{"ids":[3],"vectors":{"d":[[2,1]]}}})",
      "POST " + points + R"(/payload {"payload":{"x":[1]},"key":"p.q",)" + filter + "}",
      "POST " + points +
          R"(/batch {"operations":[{"delete_vectors":{"points":[1],"vector":["s"]}},)" +
          R"({"delete_payload":{"points":[1],"keys":["o[0].k"]}},{"delete":{"points":[2]}}]})",
      "POST " + points + R"( {"ids":[1,2],"with_payload":{"exclude":["o[].k"]}})",
      R"(POST /collections/c/facet {"key":"t",)" + filter + "}",
      query + R"( {"query":[1,0],"using":"d","limit":2,"offset":1,)" + filter + "}",
      query + R"( {"prefetch":[{"query":{"indices":[7],"values":[2]},"using":"s"},)" +
          R"({"query":[[1,0]],"using":"m"}],"query":{"fusion":"rrf"},"with_vector":true})",
      query + R"( {"query":{"nearest":1,"mmr":{"diversity":0.5}},"using":"d"})",
      query + R"(/batch {"searches":[{"using":"d","query":{"recommend":)" +
          R"({"positive":[1],"negative":[[0,1]],"strategy":"best_score"}}}]})",
      query + R"(/groups {"group_by":"t","using":"d","query":{"discover":)" +
          R"({"target":[1,0],"context":[{"positive":1,"negative":[0,1]}]}}})",
  };
}

/// Returns whether the request succeeded.
bool call_route(const server::Router& router, std::string_view line) {
  const std::vector<std::string_view> words = split(line, " ");
  const server::Route* const route = words.size() < 2 ? nullptr : router.find(words[0], words[1]);
  if (route == nullptr || route->takes_upload) {
    return false;
  }
  server::Request request{.body = std::string(line.substr(words[0].size() + 1 + words[1].size()))};
  try {
    server::read_target(*route, words[1], request);
    const server::Response response = route->handle(request);
    require(!response.file.empty() || response.body.starts_with(R"({"result":)"),
            "a response has a result");
    return true;
  } catch (const std::exception&) {
    if (server::explain(std::current_exception(), {}).status == server::Status::kInternalError) {
      throw;
    }
    return false;
  }
}

bool run_qdrant(std::string_view input) {
  constexpr std::size_t kMostRequests = 8;
  const test::TemporaryFile place;
  server::Catalog catalog(place.folder(), "cpu", /*read_only=*/false);
  server::Routes routes;
  server::qdrant::add_collection_routes(routes, catalog);
  server::qdrant::add_point_routes(routes, catalog);
  server::qdrant::add_query_routes(routes, catalog);
  const server::Router router(std::move(routes));
  const auto call = [&router](std::string_view line) { return call_route(router, line); };
  require(std::ranges::all_of(split(kFirstRequests, "\n"), call), "a collection can be made");

  std::vector<std::string_view> lines = split(input, "\n");
  lines.resize(std::min(lines.size(), kMostRequests));
  const bool all_succeeded = std::ranges::count_if(lines, call) == std::ssize(lines);
  for (const std::string& name : catalog.names()) {
    static_cast<void>(Collection::check(catalog.path_of(name)));
  }
  return all_succeeded;
}

}  // namespace

Target qdrant_target() { return {.name = "qdrant", .seeds = qdrant_seeds, .run = run_qdrant}; }

}  // namespace nearfield::fuzz
