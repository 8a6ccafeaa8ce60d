// Which method a search takes, and what `plan` says of it.
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "support/graph_test.h"

namespace nearfield::test {
namespace {

NEARFIELD_GRAPH_SUITE(Planner);

TEST_P(Planner, ExactSearchesOfAGraphAreExactAndSaySo) {
  const Vectors rows = random().vectors(sized(2'000, 80), dim());
  const Vectors queries = random().vectors(batch(), dim());
  const Corpus corpus = make_graph(rows, kDistance, {.m = 2, .ef_construction = 2, .ef_search = 1});
  const Oracle oracle(rows, kDistance);
  for (const SearchOptions& options : {SearchOptions{.exact = true}, {.method = Method::kScan}}) {
    EXPECT_TRUE(is_exact(corpus, oracle, queries, {}, options));
    const Plan plan = corpus.search(queries.view(), 10, options).plan;
    EXPECT_EQ(plan.method, Method::kScan);
    EXPECT_TRUE(plan.exact);
  }
  const Matches matches = corpus.within(queries.view(), 3);
  EXPECT_TRUE(matches.plan.exact);
  EXPECT_TRUE(oracle.accepts(matches, queries, {.threshold = 3}));
}

TEST_P(Planner, WhatItCallsExactIsAndWhatItCallsAWalkIsOne) {
  const Vectors rows = random().vectors(sized(20'000, 150), dim());
  const Corpus corpus =
      make_graph(rows, kDistance, {.m = 4, .ef_construction = 8, .ef_search = 10});
  const Oracle oracle(rows, kDistance);
  for (const std::size_t count : both_paths()) {
    const Vectors queries = random().vectors(count, dim());
    for (const std::size_t step : {1, 2, 30, 1'000}) {
      std::vector<std::uint8_t> flags(rows.rows());
      for (std::size_t row = 0; row < rows.rows(); row += step) {
        flags[row] = 1;
      }
      const Request request{
          .is_eligible = [&](std::size_t /*query*/, std::size_t row) { return row % step == 0; }};
      const SearchOptions options{.allow = RowFilter::mask(MatrixView::of(flags))};
      const Neighbors found = search(corpus, queries.view(), 10, options);
      SCOPED_TRACE(found.plan.reason);
      EXPECT_EQ(found.plan.exact, found.plan.method != Method::kWalk);
      EXPECT_TRUE(found.plan.exact ? oracle.accepts(found, queries, request)
                                   : is_part_of(found, walk(corpus, queries, 10, options)));
    }
  }
}

TEST_P(Planner, ItWalksALargeGraphScansASmallOneAndScoresAFewRows) {
  if (sized(1, 0) == 0) {
    GTEST_SKIP() << "no small graph is worth a walk";
  }
  const Vectors rows = random().vectors(is_gpu() ? 4'000'000 : 20'000, 32);
  const Vectors query = random().vectors(1, 32);
  const Hnsw hnsw{.m = 4, .ef_construction = 4, .ef_search = 10};
  const Corpus corpus = make_graph(rows, kDistance, hnsw);
  const auto method = [&](const Corpus& searched, const SearchOptions& options) {
    return searched.search(query.view(), 10, options).plan.method;
  };
  const RowNumbers few = first_rows(50);
  EXPECT_EQ(method(corpus, {}), Method::kWalk);
  EXPECT_EQ(method(corpus, {.exclude = RowFilter::rows(MatrixView::of(few))}), Method::kWalk);
  EXPECT_EQ(method(corpus, {.allow = RowFilter::rows(MatrixView::of(few))}), Method::kScore);
  EXPECT_EQ(method(corpus, {.allow = RowFilter::per_query(MatrixView::of(few))}), Method::kScore);
  EXPECT_EQ(method(corpus, {.ef = rows.rows()}), Method::kScan);
  EXPECT_EQ(method(make_graph(rows.slice(0, 50), kDistance, hnsw), {}), Method::kScan);
}

TEST_P(Planner, AWalkTooWideForTheDeviceIsAScanAndSaysSo) {
  const Vectors rows = random().vectors(1'100, 2);
  const Vectors query = random().vectors(1, 2);
  const Hnsw hnsw{.m = 2, .ef_construction = 2};
  const Corpus corpus =
      Corpus(rows.view(), {.metric = Metric::kEuclidean, .index = hnsw, .device = "cpu"})
          .to(device().id());
  const Neighbors found = search(corpus, query.view(), 1'100, {.method = Method::kWalk});
  EXPECT_EQ(found.plan.method, is_gpu() ? Method::kScan : Method::kWalk);
  EXPECT_TRUE(Oracle(rows, kDistance).accepts(found, query, {.k = 1'100}));
}

TEST_P(Planner, OptionsThatContradictEachOtherAreRefused) {
  const Vectors rows(3, 4, 1);
  const Corpus corpus = make_graph(rows);
  EXPECT_ERROR(corpus.search(rows.view(), 1, {.exact = true, .method = Method::kWalk}),
               .says = {"walk", "exact"});
  EXPECT_ERROR(corpus.within(rows.view(), 1, {.method = Method::kWalk}), .says = {"walk", "exact"});
  EXPECT_ERROR(corpus.search(rows.view(), 1, {.method = Method::kScore}), .says = {"score"});
  EXPECT_ERROR(corpus.search(rows.view(), 1, {.ef = 0}), .says = {"ef is 0"});
}

/// Rows along a line, with a graph that was built on the CPU, which is quick on any device.
Corpus line_on(const Vectors& rows, const std::string& device) {
  const Hnsw hnsw{.m = 2, .ef_construction = 4, .ef_search = 10};
  return Corpus(rows.view(), {.metric = Metric::kEuclidean, .index = hnsw, .device = "cpu"})
      .to(device);
}

Vectors line(std::size_t count, std::size_t dim) {
  Vectors rows(count, dim);
  for (std::size_t row = 0; row < count; ++row) {
    rows[row][0] = static_cast<float>(row);
  }
  return rows;
}

TEST_P(Planner, AWalkWithMoreDetoursThanItsBeamHoldsStillFindsItsRows) {
  constexpr std::size_t kFirstAllowed = 4'400;
  const Vectors rows = line(kFirstAllowed + 10, 1);
  const RowNumbers all = first_rows(rows.rows());
  const auto far_end = RowFilter::rows(MatrixView::of(all.data() + kFirstAllowed, 1, 10));
  const Corpus corpus = line_on(rows, device().id());
  const Neighbors found =
      search(corpus, rows.view().slice(0, 1), 10, {.allow = far_end, .method = Method::kWalk});
  EXPECT_EQ(to_vector(found.rows), RowNumbers(all.begin() + kFirstAllowed, all.end()));
  // A query among the allowed rows has no need of a scan.
  const Neighbors near = walk(corpus, rows.slice(kFirstAllowed + 9, 1), 1, {.allow = far_end});
  EXPECT_EQ(to_vector(near.rows), RowNumbers{all.back()});
}

TEST_P(Planner, AQueryThatItsFilterHoldsUpIsScannedBesideOneThatWalks) {
  if (is_gpu() || sized(1, 0) == 0) {
    GTEST_SKIP() << "no small graph is worth a walk";
  }
  const Vectors rows = line(20'000, 32);
  const RowNumbers near_half = first_rows(10'000);
  const Vectors queries = rows.pick(RowNumbers{0, 15'000});
  const Neighbors found = search(line_on(rows, "cpu"), queries.view(), 1,
                                 {.exclude = RowFilter::rows(MatrixView::of(near_half))});
  EXPECT_EQ(found.plan.method, Method::kWalk);
  EXPECT_EQ(to_vector(found.rows), (RowNumbers{10'000, 15'000}));
}

TEST_P(Planner, AWalkFromNoRowFindsNothing) {
  const RowNumbers from{-1, 0};
  const Neighbors found = line_on(line(30, 1), device().id())
                              .neighbors(1, MatrixView::of(from), {.method = Method::kWalk});
  EXPECT_EQ(to_vector(found.counts), (RowNumbers{0, 1}));
  EXPECT_EQ(to_vector(found.rows), (RowNumbers{-1, 1}));
}

}  // namespace
}  // namespace nearfield::test
