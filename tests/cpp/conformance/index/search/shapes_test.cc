// Exact search at the sizes where kernels change their ways. A GPU scans up to 4 queries directly
// and more in tiles of 128 queries by 256 rows; it selects up to k = 1,024 and sorts beyond.
#include <cmath>
#include <cstddef>

#include "support/device_test.h"

namespace nearfield::test {
namespace {

NEARFIELD_DEVICE_SUITE(Shapes);

/// Takes the formats in turn, where trying all of them at each size would be slow.
Format nth_format(std::size_t index) { return kFormats.at(index % kFormats.size()); }

TEST_P(Shapes, EveryMetricAndStorageIsExact) {
  const Vectors rows = random().vectors(sized(20'000, 600), 40);
  const Vectors queries = random().vectors(batch(), 40);
  for (const Format format : kFormats) {
    EXPECT_TRUE(is_exact(rows, format, queries));
  }
}

TEST_P(Shapes, ASmallExampleGivesTheScoresWorkedOutByHand) {
  const Vectors rows{{3, 4}, {0, 2}, {-1, 0}};
  const Vectors query{{0, 4}};
  const auto found = [&](Metric metric) {
    return make_corpus(rows, {.metric = metric}).search(query.view(), 3);
  };
  EXPECT_EQ(to_vector(found(Metric::kCosine).rows), (RowNumbers{1, 0, 2}));
  EXPECT_EQ(to_vector(found(Metric::kCosine).scores), (std::vector<float>{1, 0.8F, 0}));
  EXPECT_EQ(to_vector(found(Metric::kDot).rows), (RowNumbers{0, 1, 2}));
  EXPECT_EQ(to_vector(found(Metric::kDot).scores), (std::vector<float>{16, 8, 0}));
  EXPECT_EQ(to_vector(found(Metric::kEuclidean).rows), (RowNumbers{1, 0, 2}));
  EXPECT_EQ(to_vector(found(Metric::kEuclidean).scores),
            (std::vector{2.0F, 3.0F, std::sqrt(17.0F)}));
}

TEST_P(Shapes, EveryDimensionIsExact) {
  std::size_t turn = 0;
  for (const std::size_t dim :
       sizes({1, 2, 3, 7, 8, 9, 16, 31, 32, 33, 63, 64, 65, 127, 128, 129, 384, 769, 1'536, 4'097},
             {1, 3, 64, 127, 129, 384, 769, 4'097})) {
    const Vectors rows = random().vectors(dim > 500 ? sized(530, 40) : sized(1'300, 270), dim);
    const Vectors queries = random().vectors(batch(), dim);
    for (const Storage storage : kStorages) {
      EXPECT_TRUE(is_exact(rows, {nth_format(turn++).metric, storage}, queries));
    }
  }
}

TEST_P(Shapes, TheLargestDimensionIsExact) {
  const Vectors rows = random().vectors(sized(40, 3), kMaxDim);
  const Vectors queries = random().vectors(sized(6, 3), kMaxDim);
  EXPECT_TRUE(is_exact(rows, {Metric::kCosine, Storage::kF16}, queries, 2));
  EXPECT_TRUE(is_exact(rows, {Metric::kEuclidean, Storage::kF32}, queries, 2));
}

TEST_P(Shapes, RowCountsAroundEveryTileAreExact) {
  std::size_t turn = 0;
  for (const std::size_t tile :
       sizes({2, 8, 32, 64, 128, 256, 512, 1'024, 2'048, 4'096, 16'384, 65'536},
             {32, 128, 256, 1'024})) {
    for (const std::size_t count : {tile - 1, tile, tile + 1}) {
      const Vectors rows = random().vectors(count, 12);
      Vectors queries = random().vectors(batch(), 12);
      queries.set_row(0, rows[count - 1]);
      EXPECT_TRUE(is_exact(rows, nth_format(turn++), queries));
    }
  }
}

TEST_P(Shapes, BatchSizesAroundEveryTileAreExact) {
  const Vectors rows = random().vectors(sized(3'000, 300), 24);
  std::size_t turn = 0;
  for (const std::size_t count :
       sizes({1,  2,  3,  4,   5,   6,   7,   8,   9,   15,  16,  17,  31,    32,    33,
              63, 64, 65, 127, 128, 129, 255, 256, 257, 383, 385, 512, 1'000, 1'025, 2'100},
             {1, 3, 4, 5, 17, 33, 65, 128, 129, 257})) {
    EXPECT_TRUE(is_exact(rows, nth_format(turn++), random().vectors(count, 24)));
  }
}

TEST_P(Shapes, EveryKIsExact) {
  const Vectors rows = random().vectors(sized(30'000, 1'400), 8);
  const Vectors queries = random().vectors(sized(9, 5), 8);
  std::size_t turn = 0;
  for (const std::size_t k :
       sizes({1,   2,   16,  17,  31,  32,  33,    64,    65,    100,   128,   129,
              255, 256, 257, 511, 512, 513, 1'000, 1'023, 1'024, 1'025, 2'048, 2'049},
             {1, 33, 257, 1'024, 1'025})) {
    EXPECT_TRUE(is_exact(rows, nth_format(turn++), queries, k));
  }
}

TEST_P(Shapes, AHugeKSortsEveryRow) {
  const std::size_t count = sized(70'001, 2'500);
  const Vectors rows = random().vectors(count, 4);
  const Vectors queries = random().vectors(sized(7, 2), 4);
  std::size_t turn = 0;
  for (const std::size_t k : {sized(50'000, 2'049), count, count + 3}) {
    EXPECT_TRUE(is_exact(rows, nth_format(turn++), queries, k));
  }
}

TEST_P(Shapes, ManyRowsAndManyQueriesTogetherAreExact) {
  const Vectors rows = random().vectors(sized(150'000, 4'500), sized(16, 4));
  const Vectors queries = random().vectors(sized(140, 5), rows.dim());
  EXPECT_TRUE(is_exact(rows, {Metric::kCosine, Storage::kF16}, queries));
  EXPECT_TRUE(is_exact(rows, {Metric::kEuclidean, Storage::kF32}, queries, 100));
}

TEST_P(Shapes, SmallBatchesWithALargeKAreExact) {
  const Vectors rows = random().vectors(sized(400'000, 9'000), sized(8, 2));
  std::size_t turn = 0;
  for (const std::size_t count : sizes({3, 13, 70}, {3})) {
    EXPECT_TRUE(is_exact(rows, nth_format(turn++), random().vectors(count, rows.dim()), 1'024));
  }
}

TEST_P(Shapes, FewerRowsThanKArePaddedOnEveryPath) {
  const Vectors queries = random().vectors(batch(), 5);
  for (const Metric metric : kMetrics) {
    for (const std::size_t count : {0, 3}) {
      for (const std::size_t k : {6, 1'025}) {
        EXPECT_TRUE(is_exact(random().vectors(count, 5), {.metric = metric}, queries, k));
      }
    }
  }
}

TEST_P(Shapes, NoQueriesGiveNoResults) {
  const Corpus corpus = make_corpus(random().vectors(9, 5));
  const Vectors none(0, 5);
  for (compute::Device* place : places()) {
    const MatrixView queries = upload(*place, none.view());
    const Neighbors found = corpus.search(queries, 4).to_host();
    EXPECT_EQ(found.rows.rows(), 0U);
    EXPECT_EQ(found.rows.cols(), 4U);
    EXPECT_EQ(corpus.scores(queries).cols(), 9U);
    EXPECT_EQ(to_vector(corpus.within(queries, 0).offsets), RowNumbers{0});
  }
}

TEST_P(Shapes, BatchSizeAndKDoNotChangeABit) {
  const Vectors rows = random().vectors(sized(9'000, 400), sized(100, 36));
  const Vectors queries = random().vectors(sized(140, 7), rows.dim());
  for (const Format format : kFormats) {
    SCOPED_TRACE(format);
    const Corpus corpus = make_corpus(rows, format);
    const Neighbors whole = corpus.search(queries.view(), 1'025);
    for (const std::size_t count : sizes({1, 2, 3, 4, 5, 20, 139}, {1, 4, 6})) {
      for (const std::size_t k : sizes({1, 10, 300, 1'024}, {10})) {
        EXPECT_TRUE(is_part_of(corpus.search(queries.view().slice(1, count), k), whole, 1))
            << count << " queries, k = " << k;
      }
    }
  }
}

TEST_P(Shapes, ThePlanSaysWhatRan) {
  const Corpus corpus = make_corpus(random().vectors(50, 3), {Metric::kDot, Storage::kF16});
  EXPECT_EQ(corpus.size(), 50U);
  EXPECT_EQ(corpus.dim(), 3U);
  EXPECT_EQ(corpus.metric(), Metric::kDot);
  EXPECT_EQ(corpus.storage(), Storage::kF16);
  EXPECT_EQ(corpus.index(), Index::kFlat);
  EXPECT_EQ(corpus.device(), device().id());

  const Plan plan = corpus.search(random().vectors(1, 3).view(), 1, {.ef = 7}).plan;
  EXPECT_EQ(plan.device, device().id());
  EXPECT_EQ(plan.method, Method::kScan);
  EXPECT_TRUE(plan.exact);
  EXPECT_FALSE(plan.reason.empty());
}

}  // namespace
}  // namespace nearfield::test
