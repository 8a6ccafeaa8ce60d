// Walks, with every option of a search.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "support/graph_test.h"

namespace nearfield::test {
namespace {

NEARFIELD_GRAPH_SUITE(Walks);

using Flags = std::vector<std::uint8_t>;

SearchOptions allowing(const Flags& flags) {
  return {.allow = RowFilter::mask(MatrixView::of(flags))};
}

Request request_within(const Flags& flags) {
  return {.is_eligible = [&](std::size_t /*query*/, std::size_t row) { return flags[row] != 0; }};
}

/// Passes the last `count` rows of `order`.
Flags last_of(const RowNumbers& order, std::size_t count) {
  Flags flags(order.size());
  for (const std::int64_t row : std::span(order).last(count)) {
    flags[row] = 1;
  }
  return flags;
}

RowNumbers nearest_first(const Corpus& corpus, const Vectors& query) {
  return to_vector(corpus.search(query.view(), corpus.size(), {.exact = true}).rows);
}

TEST_P(Walks, FiltersOfEverySelectivityKeepTheRecall) {
  const Vectors rows = random().vectors(sized(3'000, 200), dim());
  const Vectors queries = random().vectors(sized(100, 4), dim()).shifted(1);
  const Corpus corpus = make_graph(rows);
  const Oracle oracle(rows, kDistance);
  const double unfiltered = recall(corpus, queries);
  const RowNumbers unrelated = first_rows(rows.rows());
  const RowNumbers opposed = nearest_first(corpus, Vectors(1, dim(), 1));
  for (const std::size_t per_mille : {1'000, 500, 100, 10, 1, 0}) {
    for (const RowNumbers* order : {&unrelated, &opposed}) {
      SCOPED_TRACE(::testing::Message() << per_mille << (order == &opposed ? " opposed" : ""));
      const Flags flags = last_of(*order, (rows.rows() * per_mille + 999) / 1'000);
      EXPECT_GE(recall(corpus, queries, allowing(flags)), unfiltered - leeway());
      const Vectors few = queries.slice(0, 2);
      EXPECT_TRUE(
          is_truthful(walk(corpus, few, 10, allowing(flags)), oracle, few, request_within(flags)));
    }
  }
  EXPECT_TRUE(is_part_of(walk(corpus, queries, 10, allowing(Flags(rows.rows(), 1))),
                         walk(corpus, queries)));
}

TEST_P(Walks, TheNearestRowsAndTheEntriesCanBeExcluded) {
  const Vectors rows = random().vectors(sized(5'000, 200), dim());
  const Vectors queries = random().vectors(sized(100, 6), dim());
  const Corpus corpus = make_graph(rows);
  const compute::Graph graph = graph_of(corpus);
  const Neighbors nearest = corpus.search(queries.view(), sized(1'000, 150), {.exact = true});
  RowNumbers gone;
  for (std::size_t query = 0; query < queries.rows(); ++query) {
    gone.insert(gone.end(), nearest.rows.row(query).begin(), nearest.rows.row(query).end());
    gone.insert(gone.end(), graph.entries.begin(), graph.entries.begin() + graph.layers);
  }
  const MatrixView lists =
      MatrixView::of(gone.data(), queries.rows(), gone.size() / queries.rows());
  const double usual = recall(corpus, queries);
  EXPECT_GE(recall(corpus, queries, {.exclude = RowFilter::per_query(lists)}), usual - leeway());

  RowSet deleted = corpus.row_set();
  deleted.add(lists.slice(0, 1));
  const Vectors first = queries.slice(0, 1);
  EXPECT_GE(recall(corpus, first, {.exclude = deleted}), 0.9);
  const Request live{.is_eligible = [&](std::size_t /*query*/, std::size_t row) {
    return std::ranges::count(std::span(gone).first(lists.cols), static_cast<std::int64_t>(row)) ==
           0;
  }};
  EXPECT_TRUE(is_truthful(walk(corpus, first, 10, {.exclude = deleted}), Oracle(rows, kDistance),
                          first, live));
}

TEST_P(Walks, AFilterThatHidesMostOfTheGraphStillGetsKResults) {
  // On a GPU, more rows are in the way than a beam has room for, and the walk gives up.
  const Vectors rows = random().vectors(sized(12'000, 300), 4);
  const Vectors queries = random().vectors(batch(), 4).scaled(0.1F);
  const Corpus corpus = make_graph(rows, kDistance, {.m = 4, .ef_construction = 8});
  const Flags flags = last_of(nearest_first(corpus, Vectors(1, 4, 0)), 12);
  const MatrixView mask = on_device(MatrixView::of(flags));
  for (const std::optional<Method> method : {std::optional<Method>(), {Method::kWalk}}) {
    const SearchOptions options{.allow = RowFilter::mask(mask), .ef = 12, .method = method};
    EXPECT_TRUE(is_exact(corpus, Oracle(rows, kDistance), queries, request_within(flags), options));
  }
}

TEST_P(Walks, EachQueryMayHaveItsOwnRows) {
  const Vectors rows = random().vectors(sized(1'000, 100), dim());
  const Vectors queries = random().vectors(4, dim());
  const Corpus corpus = make_graph(rows);
  const std::size_t length = rows.rows() / 2;
  const RowNumbers listed = random().row_numbers(4 * length, rows.rows());
  const auto is_listed = [&](std::size_t query, std::size_t row) {
    return std::ranges::count(std::span(listed).subspan(query * length, length),
                              static_cast<std::int64_t>(row)) > 0;
  };
  for (compute::Device* place : places()) {
    const RowFilter lists =
        RowFilter::per_query(upload(*place, MatrixView::of(listed.data(), 4, length)));
    const Oracle oracle(rows, kDistance);
    EXPECT_TRUE(oracle.accepts(walk(corpus, queries, 10, {.allow = lists, .ef = rows.rows()}),
                               queries, {.is_eligible = is_listed}));
    EXPECT_TRUE(oracle.accepts(walk(corpus, queries, 10, {.exclude = lists, .ef = rows.rows()}),
                               queries, {.is_eligible = std::not_fn(is_listed)}));
  }
}

TEST_P(Walks, AQueryGetsTheSameResultsAloneAndInAnyBatch) {
  const Vectors rows = random().vectors(sized(3'000, 150), dim());
  const Vectors queries = random().vectors(sized(3'000, 12), dim());
  const Corpus corpus = make_graph(rows, {Metric::kCosine, Storage::kF16});
  const SearchOptions narrow{.ef = 10, .method = Method::kWalk};
  const Neighbors whole = walk(corpus, queries, 10, narrow);
  for (const std::size_t count : sizes({1, 2, 70}, {1, 2})) {
    for (std::size_t first = 0; first < sized(20, 4); first += count) {
      const Vectors part = queries.slice(first, count);
      EXPECT_TRUE(is_part_of(search(corpus, part.view(), 10, narrow), whole, first));
    }
  }
  EXPECT_TRUE(is_part_of(search(corpus, on_device(queries.view()), 10, narrow), whole));
  EXPECT_TRUE(is_part_of(corpus.searcher().search(queries.view(), 10, narrow), whole));
}

TEST_P(Walks, RecallGrowsWithEfAndEfIsRaisedToK) {
  const Vectors rows = random().vectors(sized(3'000, 200), 24);
  const Vectors queries = random().vectors(sized(200, 8), 24);
  const Corpus corpus =
      make_graph(rows, kDistance, {.m = 4, .ef_construction = 12, .ef_search = 50});
  const double narrow = recall(corpus, queries, {.ef = 10});
  EXPECT_LT(narrow, 0.9);
  EXPECT_GT(recall(corpus, queries, {.ef = 100}), narrow + 0.1);
  EXPECT_TRUE(
      is_part_of(walk(corpus, queries, 70, {.ef = 1}), walk(corpus, queries, 70, {.ef = 70})));
  EXPECT_TRUE(is_part_of(walk(corpus, queries), walk(corpus, queries, 10, {.ef = 50})));

  EXPECT_DOUBLE_EQ(corpus.recall(queries.view(), 10, {.ef = 10, .method = Method::kWalk}), narrow);
  EXPECT_EQ(corpus.recall(queries.view(), 10, {.exact = true}), 1);
}

TEST_P(Walks, OwnRowsAreLeftOutOfTheirListsAndSampledForRecall) {
  const Vectors rows = random().vectors(sized(2'000, 60), dim());
  const Corpus corpus = make_graph(rows);
  const Neighbors found = corpus.neighbors(5, {}, {.method = Method::kWalk});
  EXPECT_EQ(to_vector(found.counts), RowNumbers(rows.rows(), 5));
  const Request others{.k = 5, .is_eligible = std::not_equal_to<>()};
  EXPECT_TRUE(is_truthful(found, Oracle(rows, kDistance), rows, others));
  EXPECT_GE(corpus.recall({}, 5, {.method = Method::kWalk}), 0.97);
  EXPECT_EQ(make_graph(Vectors(0, 3)).recall(), 1);
}

TEST_P(Walks, AThresholdCutsTheListAndABadQueryGetsNone) {
  const Vectors rows = random().vectors(sized(1'000, 60), dim());
  Vectors queries = random().vectors(3, dim());
  const Corpus corpus = make_graph(rows);
  const Neighbors whole = walk(corpus, queries);
  const float threshold = whole.scores(0, 3);
  const Neighbors cut = walk(corpus, queries, 10, {.threshold = threshold});
  EXPECT_EQ(cut.counts(0, 0), 4);
  EXPECT_TRUE(is_truthful(cut, Oracle(rows, kDistance), queries, {.threshold = threshold}));

  queries[1][0] = NAN;
  const SearchOptions walking{.method = Method::kWalk};
  EXPECT_ERROR(corpus.search(queries.view(), 10, walking), .says = {"query 1", "NaN"}, .row = 1);
  if (is_gpu()) {
    const Neighbors found = search(corpus, on_device(queries.view()), 10, walking).to_host();
    EXPECT_EQ(to_vector(found.status), (std::vector{kOk, kBadQuery, kOk}));
    EXPECT_EQ(to_vector(found.counts), (RowNumbers{10, 0, 10}));
    EXPECT_EQ(found.rows(1, 0), -1);
  }
}

}  // namespace
}  // namespace nearfield::test
