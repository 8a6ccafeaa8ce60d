// Calibration on each device. tests/python/test_recall.py has what users see of it.
#include "index/hnsw/calibration.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

#include "index/arrays/access.h"
#include "index/hnsw/recall_curve.h"
#include "index/placement/corpus_impl.h"
#include "support/graph_test.h"

namespace nearfield::test {
namespace {

NEARFIELD_GRAPH_SUITE(Calibration);

TEST_P(Calibration, ItPredictsTheRecallOfUnseenQueriesAndLeavesTheGraphAsItWas) {
  // The graph is built on the CPU, which is quick on any device. At the usual size it is so large
  // that its lists are changed in place.
  const Vectors rows = random().vectors(sized(40'000, 2'048), 8);
  const Hnsw hnsw{.m = sized(16, 24), .ef_construction = 24};
  const Corpus corpus =
      Corpus(rows.view(), {.metric = Metric::kEuclidean, .index = hnsw, .device = "cpu"})
          .to(device().id());
  const std::vector before = graph_words(corpus);
  const index::Segment& segment =
      *detail::Access::impl(corpus).placement.version()->shards.front().segment;
  Cancellation never;
  runtime::Call call(device(), std::nullopt, never);
  call.wait(segment.ready);
  compute::Graph graph = segment.graph;
  graph.curve = index::calibrate(call, *segment.table, graph, hnsw, {});
  EXPECT_EQ(graph_words(corpus), before);

  const std::optional ef = index::ef_for_recall(graph, 10, 0.95);
  ASSERT_TRUE(ef);
  EXPECT_LT(ef, std::size_t{100});
  EXPECT_GE(recall(corpus, random().vectors(sized(400, 16), 8), {.ef = ef}), 0.95 - leeway());
}

TEST_P(Calibration, ALargeBuildLinksItsHeldOutRowsAndReachesTheRecall) {
  if (sized(1, 0) == 0) {
    GTEST_SKIP() << "no small build holds rows out";
  }
  const Corpus corpus = make_graph(random().vectors(17'000, dim()), kDistance, Hnsw{});
  EXPECT_TRUE(has_sound_graph(corpus));
  const Vectors queries = some_queries();
  EXPECT_GE(recall(corpus, queries, {.recall = 0.95}), 0.95 - leeway());
  EXPECT_LT(recall(corpus, queries, {.recall = 0.8}), 0.95);
}

TEST(RecallCurve, ItIsInterpolatedBetweenItsEfsAndKs) {
  compute::Graph graph{.shape = {.rows = 10'000}};
  EXPECT_EQ(index::ef_for_recall(graph, 10, 0.5), std::nullopt);
  // A walk misses 0.1 k / ef of the neighbours, until it stops improving.
  graph.curve.rows = graph.shape.rows;
  for (std::size_t point = 0; point < compute::RecallCurve::kEfs.size(); ++point) {
    const auto ef = static_cast<float>(std::min(compute::RecallCurve::kEfs[point], 1000U));
    graph.curve.misses[0][point] = 1 / ef;
    graph.curve.misses[1][point] = ef < 100 ? 1 : 10 / ef;
  }
  EXPECT_EQ(index::ef_for_recall(graph, 10, 0.5), std::size_t{10});
  EXPECT_EQ(index::ef_for_recall(graph, 100, 0.5), std::size_t{100});
  EXPECT_EQ(index::ef_for_recall(graph, 1, 0.97), std::size_t{34});
  EXPECT_EQ(index::ef_for_recall(graph, 10, 0.97), std::size_t{34});
  EXPECT_EQ(index::ef_for_recall(graph, 40, 0.97), std::size_t{134});
  EXPECT_EQ(index::ef_for_recall(graph, 400, 0.97), std::size_t{1334});
  EXPECT_EQ(index::ef_for_recall(graph, 100, 0.995), std::nullopt);
  EXPECT_EQ(index::most_useful_ef(graph.curve), 1000U);
  graph.shape.rows = 12'100;
  EXPECT_EQ(index::ef_for_recall(graph, 10, 0.97), std::size_t{37});
}

}  // namespace
}  // namespace nearfield::test
