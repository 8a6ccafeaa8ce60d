// The routes of searches. A *plain* search, for a few points near one dense vector, goes to the
// collection's batcher, which merges it with those of other clients. The rest run on a worker.
#include <chrono>
#include <future>
#include <memory>
#include <utility>
#include <vector>

#include "server/qdrant/api.h"
#include "server/qdrant/points/handlers.h"
#include "server/qdrant/query/groups.h"
#include "server/qdrant/query/matrix.h"
#include "server/qdrant/query/runner.h"
#include "server/qdrant/wire/envelope.h"

namespace nearfield::server::qdrant {
namespace {

constexpr std::size_t kMaxSearchesInBatch = 16'384;
/// A longer response would hold up the other connections of its thread.
constexpr std::size_t kMostPlainResults = 256;

/// One search of a request, and what its response is to have.
struct PointSearch {
  PointSearch(SearchReader& reader, const SearchedCollection& searched, const Json& json)
      : stage(reader.read(json)), writer(searched.schema, json, {}) {}

  [[nodiscard]] std::size_t end() const { return stage.offset + stage.limit; }

  [[nodiscard]] bool is_plain() const {
    const auto* nearest = std::get_if<Nearest>(&stage.query);
    return nearest != nullptr && !nearest->mmr && stage.prefetches.empty() &&
           stage.excluded.empty() && end() <= kMostPlainResults &&
           stage.vector->kind == VectorSchema::Kind::kDense &&
           is_searchable(nearest->vector, *stage.vector);
  }

  /// Moves the vector and the filter of a plain search out of the stage.
  [[nodiscard]] NearestSearch take_plain() {
    return {
        .field = stage.vector->field,
        .vector = std::get<std::vector<float>>(std::move(std::get<Nearest>(stage.query).vector)),
        .k = end(),
        .where = std::move(stage.where),
        .ef = stage.ef,
        .exact = stage.exact,
        .with_metadata = writer.needs_metadata(),
        .with_vectors = writer.needs_vectors()};
  }

  Stage stage;
  PointWriter writer;
};

/// The older routes give a bare list of points.
template <class WriteList>
void write_search_result(JsonWriter& json, Dialect dialect, const WriteList& write_list) {
  if (dialect == Dialect::kQuery) {
    json.begin_object().key("points");
  }
  write_list();
  if (dialect == Dialect::kQuery) {
    json.end_object();
  }
}

std::string plain_result(Dialect dialect, const PointSearch& search, const Hits& hits) {
  JsonWriter json;
  write_search_result(json, dialect, [&] {
    json.begin_list();
    for (std::size_t i = search.stage.offset;
         i < hits.size() && search.stage.accepts(hits[i].score); ++i) {
      search.writer.write_members(json.begin_object(), hits[i]);
      json.raw(R"("version":0)").key("score").number(hits[i].score).end_object();
    }
    json.end_list();
  });
  return json.take();
}

/// Whether a search may be plain, by a glance that spares most others from being read twice.
bool looks_plain(const Json& body, Dialect dialect) {
  std::optional<Json> query = body.find(dialect == Dialect::kSearch ? "vector" : "query");
  if (query && query->is_object()) {
    query = query->find(dialect == Dialect::kSearch ? "vector" : "nearest");
  }
  return query && query->is_list() && !body.find("prefetch");
}

/// Null unless the search is plain, and can be read without blocking.
std::shared_ptr<PointSearch> read_plain_search(Catalog& catalog, Served& served,
                                               const Request& request, Dialect dialect) {
  try {
    const JsonDocument document(request.body);
    if (!looks_plain(document.root(), dialect)) {
      return nullptr;
    }
    const SearchedCollection searched{catalog, served, nonblocking_schema_of(served)};
    SearchReader reader(searched, dialect);
    const auto search = std::make_shared<PointSearch>(reader, searched, document.root());
    // Vectors take too long to write on a thread that has other connections.
    return search->is_plain() && !search->writer.needs_vectors() ? search : nullptr;
  } catch (const WouldBlock&) {
    return nullptr;
  } catch (const Error&) {
    return nullptr;  // The schema may be out of date, so a worker decides.
  }
}

bool start_plain_search(Catalog& catalog, const Request& request, Dialect dialect,
                        const Reply& reply) {
  const std::shared_ptr<Served> served = catalog.find_open(request.segments.front());
  // Only a worker can stop waiting at a timeout.
  if (!served || request.parameter("timeout")) {
    return false;
  }
  const std::shared_ptr<PointSearch> search = read_plain_search(catalog, *served, request, dialect);
  if (!search) {
    return false;
  }
  auto done = [&request, dialect, reply, search, served](Batcher::Outcome outcome) {
    reply([&request, dialect, search, outcome = std::move(outcome)] {
      return success(request, plain_result(dialect, *search, outcome()));
    });
  };
  served->batcher.submit(search->take_plain(), std::move(done));
  return true;
}

Hits wait_for_batcher(Batcher& batcher, NearestSearch search, Cancellation& cancellation) {
  constexpr std::chrono::milliseconds kBetweenChecks{20};
  const auto promise = std::make_shared<std::promise<Batcher::Outcome>>();
  std::future<Batcher::Outcome> outcome = promise->get_future();
  batcher.submit(std::move(search),
                 [promise](Batcher::Outcome found) { promise->set_value(std::move(found)); });
  while (outcome.wait_for(kBetweenChecks) != std::future_status::ready) {
    cancellation.check();
  }
  return outcome.get()();
}

/// Runs the searches, and writes their results one after another.
void write_results(JsonWriter& json, SearchRunner& runner, Dialect dialect,
                   std::span<const PointSearch> searches) {
  std::vector<StageRun> runs;
  runs.reserve(searches.size());
  for (const PointSearch& search : searches) {
    runs.push_back({.stage = &search.stage, .limit = search.end()});
  }
  const std::vector<collection::Ranked> lists = runner.run(std::move(runs));
  for (std::size_t i = 0; i < lists.size(); ++i) {
    const Stage& stage = searches[i].stage;
    const auto page =
        std::span(lists[i].rows).subspan(std::min(stage.offset, lists[i].rows.size()));
    write_search_result(json, dialect,
                        [&] { runner.write_points(json, stage, page, searches[i].writer); });
  }
}

std::string search_one(const SearchedCollection& searched, const Request& request,
                       Dialect dialect) {
  SearchRunner runner(searched, call_options(request));
  const JsonDocument document(request.body);
  SearchReader reader(searched, dialect);
  PointSearch search(reader, searched, document.root());
  if (search.is_plain()) {
    return plain_result(
        dialect, search,
        wait_for_batcher(searched.served.batcher, search.take_plain(), runner.cancellation()));
  }
  JsonWriter json;
  write_results(json, runner, dialect, {&search, 1});
  return json.take();
}

std::string search_batch(const SearchedCollection& searched, const Request& request,
                         Dialect dialect) {
  SearchRunner runner(searched, call_options(request));
  const JsonDocument document(request.body);
  document.root().allow_only({"searches"});
  const std::vector<Json> items = document.root().at("searches").items();
  if (items.size() > kMaxSearchesInBatch) {
    refuse("a batch has ", items.size(), " searches, but the limit is ", kMaxSearchesInBatch);
  }
  SearchReader reader(searched, dialect);
  std::vector<PointSearch> searches;
  searches.reserve(items.size());
  for (const Json& item : items) {
    runner.cancellation().check();
    searches.emplace_back(reader, searched, item);
  }
  JsonWriter json;
  write_results(json.begin_list(), runner, dialect, searches);
  return json.end_list().take();
}

}  // namespace

void add_query_routes(Routes& routes, Catalog& catalog) {
  const auto add = [&](std::string_view pattern, auto handle, auto... options) -> Route& {
    return routes.emplace_back(route_to(
        Verb::kPost, pattern, Access::kRead, catalog,
        [&catalog, handle, options...](Served& served, const Request& request) {
          return handle(SearchedCollection::at_latest_commit(catalog, served), request, options...);
        }));
  };
  const auto add_with_plain = [&](std::string_view pattern, Dialect dialect) {
    add(pattern, search_one, dialect).try_without_blocking =
        [&catalog, dialect](const Request& request, const Reply& reply) {
          return start_plain_search(catalog, request, dialect, reply);
        };
  };
  add_with_plain("/collections/{name}/points/query", Dialect::kQuery);
  add("/collections/{name}/points/query/batch", search_batch, Dialect::kQuery);
  add("/collections/{name}/points/query/groups", search_groups, Dialect::kQuery);
  add_with_plain("/collections/{name}/points/search", Dialect::kSearch);
  add("/collections/{name}/points/search/batch", search_batch, Dialect::kSearch);
  add("/collections/{name}/points/search/groups", search_groups, Dialect::kSearch);
  add("/collections/{name}/points/recommend", search_one, Dialect::kRecommend);
  add("/collections/{name}/points/recommend/batch", search_batch, Dialect::kRecommend);
  add("/collections/{name}/points/recommend/groups", search_groups, Dialect::kRecommend);
  add("/collections/{name}/points/discover", search_one, Dialect::kDiscover);
  add("/collections/{name}/points/discover/batch", search_batch, Dialect::kDiscover);
  add("/collections/{name}/points/search/matrix/pairs", matrix_as_pairs);
  add("/collections/{name}/points/search/matrix/offsets", matrix_as_offsets);
}

}  // namespace nearfield::server::qdrant
