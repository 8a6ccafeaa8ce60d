// Data whose order or repetition defeats a running threshold.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "support/device_test.h"

namespace nearfield::test {
namespace {

NEARFIELD_DEVICE_SUITE(Order);

RowNumbers from_worst_to_best(const Oracle& oracle, std::span<const float> query) {
  RowNumbers order = first_rows(oracle.stored().rows());
  std::ranges::sort(order, {}, [&](std::int64_t row) { return oracle.merit(query, row); });
  return order;
}

TEST_P(Order, RowsSortedEitherWayForTheQueryAreExact) {
  const Vectors rows = random().vectors(sized(30'000, 1'500), 6);
  const Vectors query = random().vectors(1, 6);
  const Vectors queries = query.pick(RowNumbers(batch(), 0));
  for (const Metric metric : kMetrics) {
    const Format format{.metric = metric};
    RowNumbers order = from_worst_to_best(Oracle(rows, format), query[0]);
    EXPECT_TRUE(is_exact(rows.pick(order), format, queries, 10));
    EXPECT_TRUE(is_exact(rows.pick(order), format, queries, sized(1'000, 100)));
    std::ranges::reverse(order);
    EXPECT_TRUE(is_exact(rows.pick(order), format, queries, 10));
  }
}

TEST_P(Order, EqualRowsComeInRowOrder) {
  const Vectors rows = random().vectors(1, 19).pick(RowNumbers(sized(40'000, 1'100), 0));
  const Vectors queries = random().vectors(sized(9, 5), 19);
  for (const Metric metric : kMetrics) {
    const Corpus corpus = make_corpus(rows, {.metric = metric});
    const Oracle oracle(rows, {.metric = metric});
    for (const std::size_t k : sizes({10, 1'024, 1'025}, {10})) {
      EXPECT_TRUE(is_exact(corpus, oracle, queries, {.k = k}));
    }
    EXPECT_EQ(to_vector(corpus.search(queries.view().slice(0, 1), 1'025).rows), first_rows(1'025));
  }
}

TEST_P(Order, CopiesOfEachRowComeInRowOrder) {
  const std::size_t distinct = sized(200, 12);
  const Vectors originals = random().vectors(distinct, 21);
  const Vectors queries = random().vectors(batch(), 21);
  RowNumbers copies = first_rows(distinct * sized(100, 60));
  for (std::int64_t& row : copies) {
    row = static_cast<std::int64_t>(random().below(distinct));
  }
  for (const Format format : kFormats) {
    EXPECT_TRUE(is_exact(originals.pick(copies), format, queries, 10));
  }
  std::ranges::sort(copies);
  EXPECT_TRUE(is_exact(originals.pick(copies), {}, queries, 150));
}

TEST_P(Order, ThousandsOfTiesAtTheCutHideNoBetterRow) {
  // More ties than a block refines at once, but fewer than overflow a list.
  Vectors rows = random().vectors(sized(60'000, 6'000), 12);
  const Vectors query = random().vectors(1, 12);
  Vectors tied = query;
  tied[0][0] += 0.3F;
  for (std::size_t copy = 0; copy < 5'000; ++copy) {
    rows.set_row(random().below(rows.rows()), copy % 1'000 == 999 ? query[0] : tied[0]);
  }
  for (const std::size_t count : sizes({9, 140}, {5})) {
    for (const Metric metric : {Metric::kCosine, Metric::kEuclidean}) {
      EXPECT_TRUE(is_exact(rows, {.metric = metric}, query.pick(RowNumbers(count, 0)), 10));
    }
  }
}

TEST_P(Order, DifferentRowsWithEqualScoresComeInRowOrder) {
  const Vectors rows = random().integers(sized(20'000, 900), 8, -1, 1);
  const Vectors queries = random().integers(batch(), 8, -1, 1);
  for (const Metric metric : {Metric::kDot, Metric::kEuclidean}) {
    const Format format{metric, Storage::kF16};
    const Oracle oracle(rows, format);
    const Neighbors found = search(make_corpus(rows, format), queries.view(), 40);
    for (std::size_t query = 0; query < queries.rows(); ++query) {
      // These sums are exact in float32, which leaves one right answer.
      std::vector<std::pair<double, std::int64_t>> ranked;
      for (const std::int64_t row : first_rows(rows.rows())) {
        ranked.emplace_back(-oracle.merit(queries[query], row), row);
      }
      std::ranges::partial_sort(ranked, ranked.begin() + 40);
      for (std::size_t rank = 0; rank < 40; ++rank) {
        ASSERT_EQ(found.rows(query, rank), ranked[rank].second) << format << ", query " << query;
      }
    }
  }
}

TEST_P(Order, PaddingNeverBeatsNegativeScores) {
  // A tile's padding is zeros: it would score 0, or lie at the origin beside the query.
  const Vectors rows = random().uniform(sized(1'001, 261), 11, 5, 9);
  const Vectors queries = random().uniform(batch(), 11, -0.2F, -0.1F);
  for (const Format format : kFormats) {
    EXPECT_TRUE(is_exact(rows, format, queries));
  }
}

TEST_P(Order, BlocksThatDrawTheirRowsReadEachOfThemOnce) {
  // Every hundredth row is a match, and the longest.
  Vectors rows(13'000, 1, 1);
  for (std::size_t row = 0; row < rows.rows(); row += 100) {
    rows[row][0] = 2;
  }
  const Vectors query(1, 1, 1);
  const Format format{.metric = Metric::kDot};
  const Neighbors found = make_corpus(rows, format).search(query.view(), 140);
  EXPECT_TRUE(Oracle(rows, format).accepts(found, query, {.k = 140}));
}

TEST_P(Order, AListTooLongForOneThreadToSortIsInOrder) {
  const Vectors rows = random().integers(sized(40'000, 50), 1, -999, 999);
  const Vectors query(1, 1, 1);
  EXPECT_TRUE(is_exact(rows, {.metric = Metric::kDot}, query, rows.rows()));
}

}  // namespace
}  // namespace nearfield::test
