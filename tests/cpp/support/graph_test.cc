#include "support/graph_test.h"

#include <algorithm>
#include <set>
#include <span>

#include "index/arrays/access.h"
#include "index/arrays/results.h"
#include "index/hnsw/graph.h"
#include "index/placement/corpus_impl.h"
#include "index/search/segment_search.h"
#include "runtime/registry.h"

namespace nearfield::test {
namespace {

using compute::kNoRow;

/// Repeats a search, and returns how many of its walks gave up.
std::uint32_t count_given_up(const Corpus& corpus, const MatrixView& queries, std::size_t k,
                             const SearchOptions& options) {
  const index::Query query{.options = options, .input = &queries};
  const auto rows = detail::Access::impl(corpus).placement.version();
  Cancellation never;
  index::SegmentSearch search(rows->shards.front(), query, k, never);
  runtime::Call& call = search.call();
  index::NeighborsOutput output(call, call.device().location(), queries.rows, k, nullptr);
  compute::WalkArgs args = search.walk_for(search.prepare(call, 0, queries.rows));
  args.scan.results = output.part(0, queries.rows);
  args.given_up = call.scratch<std::uint32_t>(1);
  call.queue().fill(args.given_up, 0);
  call.queue().walk(args, call.context());
  return call.read_back<std::uint32_t>(args.given_up).front();
}

std::span<const std::uint32_t> edges_of(const compute::GraphView& graph, std::uint32_t layer,
                                        std::uint32_t row) {
  const std::uint32_t* list = graph.list(layer, row);
  return {list, std::find(list, list + graph.degree(layer), kNoRow)};
}

bool is_sound_list(const compute::GraphView& graph, std::uint32_t layer, std::uint32_t row) {
  const std::span edges = edges_of(graph, layer, row);
  const std::span padding =
      std::span(graph.list(layer, row), graph.degree(layer)).subspan(edges.size());
  return std::set(edges.begin(), edges.end()).size() == edges.size() &&
         std::ranges::all_of(padding, [](std::uint32_t other) { return other == kNoRow; }) &&
         std::ranges::all_of(edges, [&](std::uint32_t other) {
           return other != row && other < graph.rows && graph.level(other) >= layer;
         });
}

std::size_t count_reachable(const compute::GraphView& graph) {
  std::vector<bool> reached(graph.rows);
  std::vector<std::uint32_t> queue{graph.entries[0]};
  reached[graph.entries[0]] = true;
  for (std::size_t next = 0; next < queue.size(); ++next) {
    for (const std::uint32_t row : edges_of(graph, 0, queue[next])) {
      if (!reached[row]) {
        reached[row] = true;
        queue.push_back(row);
      }
    }
  }
  return queue.size();
}

}  // namespace

Hnsw GraphTest::settings() {
  return {.m = sized(16, 6), .ef_construction = sized(100, 12), .ef_search = sized(50, 20)};
}

Corpus GraphTest::make_graph(const Vectors& rows, Format format, const Hnsw& hnsw) const {
  CorpusOptions options = options_for(format);
  options.index = hnsw;
  return Corpus(rows.view(), options);
}

Neighbors GraphTest::walk(const Corpus& corpus, const Vectors& queries, std::size_t k,
                          SearchOptions options) const {
  options.method = Method::kWalk;
  Neighbors found = search(corpus, queries.view(), k, options);
  EXPECT_EQ(found.plan.method, Method::kWalk);
  EXPECT_FALSE(found.plan.exact);
  EXPECT_EQ(count_given_up(corpus, queries.view(), k, options), 0U);
  return found;
}

double GraphTest::recall(const Corpus& corpus, const Vectors& queries,
                         const SearchOptions& options) const {
  const Neighbors found = walk(corpus, queries, 10, options);
  SearchOptions exactly = options;
  exactly.exact = true;
  const Neighbors exact = corpus.search(queries.view(), 10, exactly);
  EXPECT_EQ(to_vector(found.counts), to_vector(exact.counts));

  const float sign = corpus.metric() == Metric::kEuclidean ? -1 : 1;
  double hits = 0;
  double wanted = 0;
  for (std::size_t query = 0; query < queries.rows(); ++query) {
    const std::int64_t count = exact.counts(query, 0);
    for (std::int64_t rank = 0; rank < count; ++rank) {
      hits += sign * found.scores(query, rank) >= sign * exact.scores(query, count - 1) ? 1 : 0;
      wanted += 1;
    }
  }
  return wanted > 0 ? hits / wanted : 1;
}

compute::Graph graph_of(const Corpus& corpus) {
  const index::Segment& segment =
      *detail::Access::impl(corpus).placement.version()->shards.front().segment;
  Cancellation never;
  return index::move_graph(segment.graph, *segment.device, runtime::cpu_device(), never);
}

std::vector<std::uint32_t> graph_words(const Corpus& corpus) {
  const compute::Graph graph = graph_of(corpus);
  std::vector<std::uint32_t> words(graph.entries.begin(), graph.entries.begin() + graph.layers);
  if (graph.memory) {
    const std::uint32_t* first = graph.memory.host<std::uint32_t>();
    words.insert(words.end(), first, first + graph.shape.bytes() / sizeof(std::uint32_t));
  }
  return words;
}

Verdict has_sound_graph(const Corpus& corpus) {
  const compute::Graph whole = graph_of(corpus);
  const compute::GraphView graph = whole.view();
  const std::size_t waiting = corpus.size() - graph.rows;
  if (waiting * waiting > graph.rows) {
    return ::testing::AssertionFailure() << waiting << " rows are not linked";
  }
  for (std::uint32_t layer = 0; layer < graph.layers; ++layer) {
    if (graph.entries[layer] >= graph.rows || graph.level(graph.entries[layer]) < layer) {
      return ::testing::AssertionFailure() << "the entry of layer " << layer << " is not in it";
    }
  }
  for (std::uint32_t row = 0; row < graph.rows; ++row) {
    for (std::uint32_t layer = 0; layer <= graph.level(row); ++layer) {
      if (layer >= graph.layers || !is_sound_list(graph, layer, row)) {
        return ::testing::AssertionFailure()
               << "row " << row << " has a bad list in layer " << layer;
      }
    }
  }
  if (graph.rows > 0 && count_reachable(graph) < graph.rows) {
    return ::testing::AssertionFailure()
           << "only " << count_reachable(graph) << " of " << graph.rows << " rows can be reached";
  }
  return ::testing::AssertionSuccess();
}

Verdict is_truthful(const Neighbors& found, const Oracle& oracle, const Vectors& queries,
                    const Request& request) {
  const Neighbors host = found.to_host();
  Request among_found = request;
  among_found.is_eligible = [&](std::size_t query, std::size_t row) {
    return std::ranges::count(host.rows.row(query), static_cast<std::int64_t>(row)) > 0 &&
           (!request.is_eligible || request.is_eligible(query, row));
  };
  return oracle.accepts(host, queries, among_found);
}

}  // namespace nearfield::test
