// Data on which rounded operands, an expanded distance or a float32 square give wrong answers.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <span>

#include "support/device_test.h"

namespace nearfield::test {
namespace {

NEARFIELD_DEVICE_SUITE(Precision);

/// Copies of one row, each value moved by up to this share of itself.
Vectors jittered(Random& random, std::span<const float> center, std::size_t count, float share) {
  Vectors rows = random.uniform(count, center.size(), 1 - share, 1 + share);
  for (std::size_t row = 0; row < count; ++row) {
    std::ranges::transform(rows[row], center, rows[row].begin(), std::multiplies());
  }
  return rows;
}

TEST_P(Precision, EuclideanDataFarFromTheOriginIsExactAtEveryBatchSize) {
  const Format format{.metric = Metric::kEuclidean};
  const Vectors rows = random().vectors(sized(5'000, 700), 20).shifted(1e6F);
  const Corpus corpus = make_corpus(rows, format);
  const Oracle oracle(rows, format);
  for (const std::size_t count : sizes({1, 19, 20, 1'000}, {1, 19})) {
    EXPECT_TRUE(is_exact(corpus, oracle, random().vectors(count, 20).shifted(1e6F)));

    const Neighbors own = search(corpus, rows.view().slice(0, count), 1);
    EXPECT_EQ(to_vector(own.rows), first_rows(count));
    EXPECT_EQ(to_vector(own.scores), std::vector(count, 0.0F));
  }
}

TEST_P(Precision, HalfRowsWhoseSumsPassTheRangeOfHalfAreExact) {
  const Vectors rows = random().uniform(sized(3'000, 300), 128, 0, 100);
  const Vectors queries = random().uniform(batch(), 128, 0, 100);
  for (const Metric metric : kMetrics) {
    EXPECT_TRUE(is_exact(rows, {metric, Storage::kF16}, queries));
  }
}

TEST_P(Precision, HalfStorageRefusesAValueItCannotHoldUnlessCosineScalesIt) {
  Vectors rows = random().uniform(40, 128, 0, 100);
  rows[17][5] = 1e5F;
  for (const Metric metric : {Metric::kDot, Metric::kEuclidean}) {
    EXPECT_ERROR(make_corpus(rows, {metric, Storage::kF16}), .says = {"row 17", "f16"}, .row = 17);
  }
  EXPECT_TRUE(is_exact(rows, {Metric::kCosine, Storage::kF16}, rows.slice(16, 2)));
}

TEST_P(Precision, AQueryNeedNotFitTheStorage) {
  const Vectors rows = random().vectors(sized(2'000, 300), 16);
  for (const Metric metric : kMetrics) {
    const Vectors queries = random().vectors(batch(), 16);
    EXPECT_TRUE(is_exact(rows, {metric, Storage::kF16}, queries.scaled(1e7F)));
    EXPECT_TRUE(is_exact(rows, {metric, Storage::kF16}, queries.scaled(1e-9F)));
  }
}

TEST_P(Precision, HalfRowsAtTheEndsOfTheirRangeAreExact) {
  const std::size_t count = sized(2'000, 300);
  for (const Metric metric : {Metric::kDot, Metric::kEuclidean}) {
    const Format format{metric, Storage::kF16};
    for (const float limit : {65'504.0F, 0x1p-20F}) {
      const Vectors rows = random().uniform(count, 16, -limit, limit);
      const std::vector<std::byte> halves = converted(rows, DType::kF16);
      const Corpus corpus(MatrixView::of(halves.data(), DType::kF16, count, 16),
                          options_for(format));
      EXPECT_TRUE(
          is_exact(corpus, Oracle(rows, format), random().uniform(batch(), 16, -limit, limit)));
    }
  }
}

TEST_P(Precision, HalfStorageRefusesARowThatWouldLoseItsDigitsUnlessCosineScalesIt) {
  for (const float scale : {1e-9F, 6e-5F}) {
    Vectors rows = random().uniform(40, 20, -1, 1);
    rows.set_row(17, rows.scaled(scale)[17]);
    for (const Metric metric : {Metric::kDot, Metric::kEuclidean}) {
      for (const MatrixView& view : {rows.view(), on_device(rows.view())}) {
        EXPECT_ERROR(Corpus(view, options_for({metric, Storage::kF16})),
                     .says = {"row 17", "f16", "below"}, .row = 17);
      }
    }
    EXPECT_TRUE(is_exact(rows, {Metric::kCosine, Storage::kF16}, rows.slice(16, 2)));
  }
}

TEST_P(Precision, ARowAndItsCopyHaveACosineOfExactlyOne) {
  for (const std::size_t dim : sizes({2, 3, 50, 384, 4'099}, {3, 70})) {
    const Vectors distinct = random().vectors(sized(300, 20), dim);
    const std::size_t count = distinct.rows();
    for (const Storage storage : kStorages) {
      for (const float scale : {1.0F, 1e-30F}) {
        SCOPED_TRACE(::testing::Message() << dim << " " << to_string(storage) << " " << scale);
        const Vectors rows = distinct.scaled(scale);
        const Corpus corpus = make_corpus(rows.followed_by(rows), {Metric::kCosine, storage});
        const Neighbors found = search(corpus, rows.view(), 2);
        EXPECT_EQ(to_vector(found.scores), std::vector(2 * count, 1.0F));
        EXPECT_TRUE(is_part_of(search(corpus, distinct.view().slice(1, 1), 2), found, 1));
        EXPECT_EQ(to_vector(corpus.neighbors(1).scores), std::vector(2 * count, 1.0F));
        EXPECT_GE(corpus.within(rows.view(), 1.0F).rows.size(), 2 * count);
        EXPECT_EQ(corpus.scores(rows.view().slice(5, 1))(0, 5), 1.0F);
      }
    }
  }
}

TEST_P(Precision, ANearCopyHasItsTrueCosineToTheLastBit) {
  const Vectors center = random().vectors(1, 300);
  for (const float share : {0x1p-10F, 0x1p-9F, 0x1p-8F}) {
    const Vectors rows = jittered(random(), center[0], 70, share);
    const Oracle oracle(rows, {});
    const Array<float> scores = make_corpus(rows).scores(center.view());
    for (std::size_t row = 0; row < rows.rows(); ++row) {
      EXPECT_NEAR(scores(0, row), oracle.merit(center[0], row), 0x1.1p-25);
    }
  }
}

TEST_P(Precision, RowsThatDifferBelowThePrecisionOfTensorCoresAreToldApart) {
  const Vectors center = random().vectors(1, 32);
  // Few enough to be re-scored as candidates, and so many that they overflow any list.
  for (const std::size_t close : {std::size_t{60}, sized(20'000, 700)}) {
    const Vectors rows =
        random().vectors(300, 32).followed_by(jittered(random(), center[0], close, 0x1p-12F));
    const Vectors queries = jittered(random(), center[0], batch(), 0.9F);
    for (const Metric metric : kMetrics) {
      EXPECT_TRUE(is_exact(rows, {.metric = metric}, queries));
    }
  }
}

TEST_P(Precision, QueryBitsBelowThePrecisionOfHalfDecideTheOrder) {
  // Every row holds the same values in another order, so a query rounded to ones ties them all.
  Vectors rows(sized(3'000, 400), 32);
  for (std::size_t row = 0; row < rows.rows(); ++row) {
    for (std::size_t i = 0; i < rows.dim(); ++i) {
      rows[row][i] = static_cast<float>(i) - 15.5F;
      std::swap(rows[row][i], rows[row][random().below(i + 1)]);
    }
  }
  const Vectors queries = random().uniform(batch(), 32, 1, 1 + 0x1p-12F);
  for (const Format format : kFormats) {
    EXPECT_TRUE(is_exact(rows, format, queries));
  }
}

TEST_P(Precision, ARowSurvivesRoundingErrorsThatAllPointTheSameWay) {
  // Each of the row's values loses as much as truncation to ten bits can take. The values of a unit
  // query are all 1 / sqrt(dim), which in some of these dimensions rounds down by nearly as much.
  for (std::size_t dim = 55; dim < 64; ++dim) {
    const Vectors row(1, dim, 1 + 0x1p-10F - 0x1p-23F);
    const Vectors queries(batch(), dim, 1.25F);
    for (const Format format : kFormats) {
      const Corpus corpus = make_corpus(row, format);
      const float score = corpus.scores(queries.view().slice(0, 1))(0, 0);
      EXPECT_EQ(to_vector(corpus.search(queries.view(), 1, {.threshold = score}).counts),
                RowNumbers(batch(), 1))
          << format << ", dimension " << dim;
    }
  }
}

TEST_P(Precision, RowsAndQueriesOfAnyMagnitudeAreExact) {
  const Vectors rows = random().uniform(sized(1'500, 270), 9, -1, 1);
  const Vectors queries = random().uniform(batch(), 9, -1, 1);
  for (const Metric metric : kMetrics) {
    for (const float scale : {1e-40F, 1e-20F, 1e-14F, 1e14F, 1e30F, 3e38F}) {
      SCOPED_TRACE(scale);
      const Vectors scaled = rows.scaled(scale);
      EXPECT_TRUE(is_exact(scaled, {.metric = metric}, queries.scaled(scale)));
      EXPECT_TRUE(is_exact(scaled, {.metric = metric}, queries));
    }
  }
}

TEST_P(Precision, CosineOnHalfStorageTakesRowsOfAnyMagnitude) {
  const Vectors rows = random().uniform(sized(1'500, 100), 9, -1, 1);
  const Vectors queries = random().uniform(batch(), 9, -1, 1);
  for (const float scale : {1e-40F, 1e-20F, 1e30F, 3e38F}) {
    EXPECT_TRUE(is_exact(rows.scaled(scale), {Metric::kCosine, Storage::kF16}, queries)) << scale;
  }
}

TEST_P(Precision, OneExtremeRowOrQueryAmongOrdinaryOnesIsExact) {
  const Vectors ordinary = random().uniform(sized(6'000, 400), 9, -1, 1);
  for (const Metric metric : kMetrics) {
    for (const float scale : {1e-40F, 1e-20F, 1e12F, 3e38F}) {
      Vectors queries = random().uniform(batch(), 9, -1, 1);
      Vectors rows = ordinary;
      rows.set_row(rows.rows() - 7, queries.scaled(scale)[0]);
      queries.set_row(1, queries.scaled(scale)[1]);
      EXPECT_TRUE(is_exact(rows, {.metric = metric}, queries)) << scale;
    }
  }
}

TEST_P(Precision, LengthsSpreadOverManyOrdersOfMagnitudeAreExact) {
  Vectors rows = random().vectors(sized(8'000, 600), 12);
  for (std::size_t row = 0; row < rows.rows(); ++row) {
    const int exponent = static_cast<int>(random().below(26)) - 13;
    rows.set_row(row, rows.slice(row, 1).scaled(std::ldexp(1.0F, exponent))[0]);
  }
  const Vectors queries = random().vectors(batch(), 12);
  for (const Format format : kFormats) {
    EXPECT_TRUE(is_exact(rows, format, queries));
  }
}

TEST_P(Precision, ZeroRowsAndZeroQueriesAreOrdinaryOutsideCosine) {
  const Vectors zeros(3, 10);
  const Vectors rows = random().vectors(sized(2'000, 300), 10).followed_by(zeros);
  const Vectors queries = zeros.slice(0, 1).followed_by(random().vectors(batch(), 10).scaled(0.1F));
  for (const Metric metric : {Metric::kDot, Metric::kEuclidean}) {
    for (const Storage storage : kStorages) {
      EXPECT_TRUE(is_exact(rows, {metric, storage}, queries));
    }
  }
}

}  // namespace
}  // namespace nearfield::test
