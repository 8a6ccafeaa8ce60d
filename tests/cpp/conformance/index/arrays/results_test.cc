// The calls beside search that read a corpus: neighbors, within, scores and gather.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "support/device_test.h"

namespace nearfield::test {
namespace {

NEARFIELD_DEVICE_SUITE(OwnNeighbors);
NEARFIELD_DEVICE_SUITE(Within);
NEARFIELD_DEVICE_SUITE(Scores);
NEARFIELD_DEVICE_SUITE(Gather);

bool is_another_row(std::size_t query, std::size_t row) { return row != query; }

bool are_all_nan(std::span<const float> values) {
  return std::ranges::all_of(values, [](float value) { return std::isnan(value); });
}

TEST_P(OwnNeighbors, EachRowIsLeftOutOfItsOwnList) {
  const Vectors rows = random().vectors(sized(1'100, 20), 9);
  for (const Format format : kFormats) {
    const Oracle oracle(rows, format);
    EXPECT_TRUE(oracle.accepts(make_corpus(rows, format).neighbors(5), oracle.stored(),
                               {.k = 5, .is_eligible = is_another_row}));
  }
}

TEST_P(OwnNeighbors, CopiesOfARowStayInItsList) {
  const Corpus corpus = make_corpus(Vectors(4, 3, 1));
  EXPECT_EQ(to_vector(corpus.neighbors(2).rows), (RowNumbers{1, 2, 0, 2, 0, 1, 0, 1}));
  EXPECT_EQ(to_vector(corpus.neighbors(9).counts), RowNumbers(4, 3));
  EXPECT_EQ(make_corpus(Vectors(0, 3)).neighbors(2).rows.rows(), 0U);
}

TEST_P(OwnNeighbors, ChosenRowsGetTheirListsAndMinusOneAnEmptyOne) {
  const Vectors rows = random().vectors(sized(2'000, 300), 9);
  RowNumbers chosen = random().row_numbers(batch(), rows.rows());
  chosen[1] = -1;
  const RowNumbers excluded = first_rows(100);
  const auto is_eligible = [&](std::size_t query, std::size_t row) {
    return chosen[query] >= 0 && row != static_cast<std::size_t>(chosen[query]) && row >= 100;
  };
  for (const Metric metric : kMetrics) {
    const Corpus corpus = make_corpus(rows, {.metric = metric});
    for (compute::Device* place : places()) {
      const Neighbors out = guarded_neighbors(*place, chosen.size(), 10);
      const Neighbors found =
          corpus.neighbors(10, upload(*place, MatrixView::of(chosen)),
                           {.exclude = RowFilter::rows(MatrixView::of(excluded)), .out = &out});
      EXPECT_TRUE(Oracle(rows, {.metric = metric})
                      .accepts(found, rows.pick(chosen), {.is_eligible = is_eligible}));
      EXPECT_EQ(to_vector(found.status), std::vector(chosen.size(), kOk));
    }
  }
}

TEST_P(OwnNeighbors, ExclusionsForEachRowAddToItself) {
  const Corpus corpus = make_corpus(Vectors(3, 2, 1));
  const RowNumbers excluded{1, 0, -1};
  for (compute::Device* place : places()) {
    const MatrixView lists = upload(*place, MatrixView::of(excluded.data(), 3, 1));
    EXPECT_EQ(to_vector(corpus.neighbors(2, {}, {.exclude = RowFilter::per_query(lists)}).rows),
              (RowNumbers{2, -1, 2, -1, 0, 1}));
  }
}

TEST_P(OwnNeighbors, ANumberOutOfRangeIsRefusedOnTheHostAndFlaggedOnAGpu) {
  const Corpus corpus = make_corpus(Vectors(3, 2, 1));
  const RowNumbers chosen{0, 3};
  EXPECT_ERROR(corpus.neighbors(1, MatrixView::of(chosen)), .says = {"3"});
  if (is_gpu()) {
    const Neighbors found = corpus.neighbors(1, on_device(MatrixView::of(chosen)));
    EXPECT_EQ(to_vector(found.rows), (RowNumbers{1, -1}));
    EXPECT_EQ(to_vector(found.status), (std::vector{kOk, kBadRowNumber}));
  }
}

TEST_P(Within, FindsEveryRowThatIsGoodEnough) {
  const Vectors rows = random().vectors(sized(6'000, 300), 6);
  const Vectors queries = random().vectors(batch(), 6);
  for (const Format format : kFormats) {
    const float threshold = format.metric == Metric::kCosine ? 0.8F : 2.0F;
    EXPECT_TRUE(Oracle(rows, format)
                    .accepts(make_corpus(rows, format).within(queries.view(), threshold), queries,
                             {.threshold = threshold}))
        << format;
  }
}

TEST_P(Within, ListsMayRangeFromNoRowsToAll) {
  const Format format{.metric = Metric::kDot};
  const Vectors rows = random().uniform(sized(9'000, 1'300), 2, 1, 2);
  const Vectors queries{{-1, -1}, {9, 9}, {1, 1}, {0.76F, 0.76F}, {0, 0}, {5, 0}};
  const Corpus corpus = make_corpus(rows, format);
  for (compute::Device* place : places()) {
    const Matches found = corpus.within(upload(*place, queries.view()), 3);
    EXPECT_EQ(found.rows.location(), place->location());
    EXPECT_TRUE(Oracle(rows, format).accepts(found, queries, {.threshold = 3}));
  }
}

TEST_P(Within, HonoursFiltersAndAnInclusiveThreshold) {
  const Corpus corpus = make_corpus({{0}, {3}, {2}, {-2}, {1}}, {.metric = Metric::kEuclidean});
  const RowNumbers excluded{4, 1};
  const Matches found =
      corpus.within(Vectors{{0}, {3}}.view(), 2,
                    {.exclude = RowFilter::per_query(MatrixView::of(excluded.data(), 2, 1))});
  EXPECT_EQ(to_vector(found.offsets), (RowNumbers{0, 3, 5}));
  EXPECT_EQ(to_vector(found.rows), (RowNumbers{0, 2, 3, 2, 4}));
  EXPECT_EQ(to_vector(found.scores), (std::vector<float>{0, 2, 2, 1, 2}));
}

TEST_P(Within, AnEmptyCorpusHasNoMatches) {
  const Matches found = make_corpus(Vectors(0, 2)).within(Vectors(2, 2, 1).view(), -kInfinity);
  EXPECT_EQ(to_vector(found.offsets), (RowNumbers{0, 0, 0}));
}

TEST_P(Scores, EveryRowIsScoredForEveryQuery) {
  const Vectors rows = random().vectors(sized(2'051, 131), 35);
  for (const Format format : kFormats) {
    const Corpus corpus = make_corpus(rows, format);
    const Vectors queries = random().vectors(1 + random().below(batch()), 35);
    for (compute::Device* place : places()) {
      const auto out = guarded_array<float>(*place, queries.rows(), rows.rows());
      const Array<float> scores = corpus.scores(upload(*place, queries.view()), {.out = &out});
      EXPECT_EQ(scores.data(), out.data());
      EXPECT_TRUE(Oracle(rows, format).accepts(scores, queries));
    }
  }
}

TEST_P(Scores, RankingThemRepeatsASearchBitForBit) {
  const Vectors rows = random().vectors(sized(3'000, 300), 50);
  const MatrixView queries = on_device(random().vectors(batch(), 50).view());
  for (const Metric metric : kMetrics) {
    const Corpus corpus = make_corpus(rows, {metric, Storage::kF16});
    const Neighbors ranked =
        topk(corpus.scores(queries).view(), 10, {.largest = metric != Metric::kEuclidean});
    EXPECT_TRUE(is_part_of(ranked, corpus.search(queries, 10)));
  }
}

TEST_P(Scores, RowsOfExtremeMagnitudeAreScoredLikeAnyOther) {
  const Vectors ordinary = random().uniform(9, 7, -1, 1);
  const Vectors rows =
      ordinary.scaled(1e-40F).followed_by(ordinary).followed_by(ordinary.scaled(3e38F));
  for (const Metric metric : kMetrics) {
    const Corpus corpus = make_corpus(rows, {.metric = metric});
    EXPECT_TRUE(Oracle(rows, {.metric = metric}).accepts(corpus.scores(rows.view()), rows));
  }
}

TEST_P(Scores, ABadQueryIsRefusedOnTheHostAndGetsNanOnAGpu) {
  const Corpus corpus = make_corpus(Vectors(5, 2, 1), {.metric = Metric::kDot});
  const Vectors queries{{1, 2}, {1, kInfinity}};
  EXPECT_ERROR(corpus.scores(queries.view()), .says = {"query 1"}, .row = 1);
  if (is_gpu()) {
    const Array<float> scores = corpus.scores(on_device(queries.view())).to_host();
    EXPECT_EQ(scores(0, 4), 3);
    EXPECT_TRUE(are_all_nan(scores.row(1)));
  }
}

TEST_P(Gather, GivesTheStoredRowsAndZerosForMinusOne) {
  const Vectors rows = random().vectors(sized(3'000, 90), 37);
  const RowNumbers numbers = random().row_numbers(3 * sized(700, 9), rows.rows());
  const MatrixView matrix = MatrixView::of(numbers.data(), 3, numbers.size() / 3);
  for (const Format format : kFormats) {
    const Corpus corpus = make_corpus(rows, format);
    for (compute::Device* place : places()) {
      const auto out = guarded_array<float>(*place, numbers.size(), 37);
      const Array<float> gathered = corpus.gather(upload(*place, matrix), {.out = &out});
      EXPECT_TRUE(has_bits(gathered.to_host().view(), as_stored(rows, format).pick(numbers)))
          << format;
    }
  }
}

TEST_P(Gather, FloatStorageKeepsEveryBit) {
  const Vectors rows{{-0.0F, 1e-45F, 3.4e38F}, {1e-40F, -1e-39F, 0}, {1, 1 + 0x1p-23F, 3}};
  for (const Metric metric : kMetrics) {
    EXPECT_TRUE(has_bits(gather_all(make_corpus(rows, {.metric = metric})), rows));
  }
}

TEST_P(Gather, NormalizeScalesToUnitLengthAndLeavesZeros) {
  const Vectors rows{{3, 4}, {0, 0}, {3e38F, -3e38F}, {1e-44F, 0}};
  const RowNumbers numbers{0, 1, 2, 3, -1};
  const Array<float> gathered = make_corpus(rows, {.metric = Metric::kDot})
                                    .gather(MatrixView::of(numbers), {.normalize = true});
  EXPECT_TRUE(has_bits(gathered.view(), normalized(rows).pick(numbers)));
}

TEST_P(Gather, ANumberOutOfRangeIsRefusedOnTheHostAndGetsNanOnAGpu) {
  const Corpus corpus = make_corpus(Vectors(3, 2, 1));
  const RowNumbers numbers{2, 3, -2, std::int64_t{1} << 32};
  EXPECT_ERROR(corpus.gather(MatrixView::of(numbers)), .says = {"3"});
  if (is_gpu()) {
    const Array<float> gathered = corpus.gather(on_device(MatrixView::of(numbers))).to_host();
    EXPECT_EQ(gathered(0, 1), 1);
    EXPECT_TRUE(are_all_nan(gathered.span().subspan(2)));
  }
}

TEST_P(OwnNeighbors, RowNumbersMayBeAnyPartOfAMatrix) {
  const Corpus corpus = make_corpus(random().vectors(12, 4));
  const RowNumbers numbers = first_rows(12);
  const MatrixView corners{.data = numbers.data(),
                           .dtype = DType::kI64,
                           .rows = 2,
                           .cols = 2,
                           .row_stride = 9 * sizeof(std::int64_t),
                           .col_stride = 2 * sizeof(std::int64_t)};
  const RowNumbers listed{0, 2, 9, 11};
  EXPECT_EQ(to_vector(corpus.neighbors(3, corners).rows),
            to_vector(corpus.neighbors(3, MatrixView::of(listed)).rows));
}

}  // namespace
}  // namespace nearfield::test
