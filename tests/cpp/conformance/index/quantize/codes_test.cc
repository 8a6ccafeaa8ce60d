// Searches of compressed rows.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "support/compression_test.h"

namespace nearfield::test {
namespace {

NEARFIELD_COMPRESSION_SUITE(Codes);

/// The root of the summed squares of the differences, over that of `truth`'s own.
double relative_error(std::span<const float> values, std::span<const float> truth) {
  double errors = 0;
  for (std::size_t i = 0; i < truth.size(); ++i) {
    errors += std::pow(double{values[i]} - truth[i], 2);
  }
  return std::sqrt(errors) / length(truth);
}

/// What rounding to the kind loses of a bell-shaped residual, at worst.
double loss_of(Storage kind) {
  return kind == Storage::kInt8 ? 0.015 : (kind == Storage::kPq ? 0.4 : 0.7);
}

TEST_P(Codes, DecodedRowsAreCloseInAnyDimensionAndFarFromTheOrigin) {
  for (const Storage kind : kinds()) {
    for (const std::size_t dim : sizes({1, 2, 17, 128, 300, 1'100}, {1, 131})) {
      SCOPED_TRACE(::testing::Message() << to_string(kind) << " x " << dim);
      const Vectors rows = random().vectors(sized(700, kEnough), dim);
      const Corpus corpus = compress(rows.shifted(50), {kind, Originals::kNone});
      const Vectors decoded = Vectors(gather_all(corpus)).shifted(-50);
      EXPECT_LT(relative_error(decoded.values(), rows.values()), loss_of(kind));
      EXPECT_GT(relative_error(decoded.values(), rows.values()), 0);
    }
  }
}

TEST_P(Codes, MoreSubspacesLoseLessWhetherOrNotTheyDivideTheDimension) {
  if (!device().can_hold(Storage::kPq)) {
    EXPECT_ERROR(compress(Vectors(1, 4, 1), {Storage::kPq}), .says = {device().id(), "int8"});
    return;
  }
  const Vectors rows = random().vectors(sized(3'000, 270), 13);
  double before = 1;
  for (const std::size_t subspaces : sizes({1, 2, 3, 6, 13}, {1, 2})) {
    const Corpus corpus = compress(rows, {Storage::kPq, Originals::kNone, subspaces});
    const Vectors decoded(gather_all(corpus));
    const double error = relative_error(decoded.values(), rows.values());
    EXPECT_LT(error, before) << subspaces;
    before = error;
    const Vectors queries = random().vectors(batch(), 13);
    EXPECT_GT(share_found(corpus.search(queries.view()), Oracle(decoded, kDistance), queries),
              0.85);
  }
}

TEST_P(Codes, EstimatesAreInTheUnitsOfTheMetric) {
  const Vectors rows = random().vectors(sized(500, kEnough), 100).shifted(0.25F).scaled(3);
  const Vectors queries = rows.slice(0, 3).followed_by(random().vectors(2, 100).scaled(2));
  for (const Storage kind : kinds()) {
    for (const Metric metric : kMetrics) {
      SCOPED_TRACE(::testing::Message() << to_string(kind) << " " << to_string(metric));
      const auto truth = to_vector(
          Corpus(rows.view(), {.metric = metric, .device = "cpu"}).scores(queries.view()));
      const auto estimates =
          to_vector(compress(rows, {kind, Originals::kNone}, metric).scores(queries.view()));
      EXPECT_LT(relative_error(estimates, truth),
                loss_of(kind) / (metric == Metric::kEuclidean ? 5 : 1));
    }
  }
}

TEST_P(Codes, AScanFindsTheBestEstimatesWhateverTheBatch) {
  for (const Storage kind : kinds()) {
    for (const Metric metric : kMetrics) {
      SCOPED_TRACE(::testing::Message() << to_string(kind) << " " << to_string(metric));
      const std::size_t dim = metric == Metric::kCosine ? sized(400, 70) : 21;
      const Vectors half = random().vectors(sized(6'000, metric == Metric::kDot ? 260 : 140), dim);
      const Corpus corpus = compress(half, {kind, Originals::kNone}, metric).appended(half.view());
      const Vectors queries = random()
                                  .vectors(metric == Metric::kDot ? 17 : sized(300, 17), dim)
                                  .followed_by(half.slice(0, 2));
      const std::size_t k = metric == Metric::kDot ? sized(200, 9) : 5;
      const Neighbors best =
          topk(corpus.scores(queries.view()).view(), k, {.largest = metric != Metric::kEuclidean});
      const Neighbors found = search(corpus, on_device(queries.view()), k);
      EXPECT_FALSE(found.plan.exact);
      EXPECT_TRUE(is_part_of(found, best));
      for (const std::size_t count : {1, 3}) {
        EXPECT_TRUE(is_part_of(search(corpus, queries.view().slice(2, count), k), best, 2));
      }
    }
  }
}

TEST_P(Codes, OriginalsDecideAndGiveTheScores) {
  const Vectors rows = random().vectors(sized(4'000, 200), 24).shifted(1);
  const Vectors queries = random().vectors(sized(150, 6), 24).shifted(1);
  std::size_t turn = 0;
  for (const Quantized& settings : each_setting()) {
    SCOPED_TRACE(describe(settings));
    const Metric metric = kMetrics[turn++ / 2 % kMetrics.size()];
    const Corpus corpus = compress(rows, settings, metric);
    if (settings.originals == Originals::kNone) {
      EXPECT_ERROR(corpus.search(queries.view(), 10, {.exact = true}), .says = {"originals"});
      EXPECT_ERROR(corpus.recall(), .says = {"recall needs the originals"});
      continue;
    }
    const Oracle oracle(rows, kept_as(settings, metric));
    EXPECT_TRUE(has_bits(gather_all(corpus), oracle.stored()));
    EXPECT_TRUE(is_exact(corpus, oracle, queries, {}, {.exact = true}));
    EXPECT_TRUE(corpus.search(queries.view(), 10, {.exact = true}).plan.exact);
    EXPECT_TRUE(oracle.accepts(corpus.scores(queries.view()), queries));
    EXPECT_TRUE(oracle.accepts(corpus.search(queries.view(), 10, {.ef = rows.rows()}), queries));

    const Neighbors found = search(corpus, on_device(queries.view()), 10);
    EXPECT_FALSE(found.plan.exact);
    EXPECT_TRUE(is_truthful(found, oracle, queries));
    EXPECT_GE(share_found(found, oracle, queries), 0.95);
    EXPECT_NEAR(corpus.recall(queries.view()), share_found(found, oracle, queries), 0.01);
    EXPECT_TRUE(is_part_of(corpus.searcher().search(queries.view().slice(1, 1)), found, 1));

    const float threshold = found.to_host().scores(0, 4);
    const Neighbors kept = corpus.search(queries.view(), 10, {.threshold = threshold});
    EXPECT_EQ(kept.counts(0, 0), 5);
    EXPECT_TRUE(is_truthful(kept, oracle, queries, {.threshold = threshold}));
    EXPECT_TRUE(oracle.accepts(corpus.within(queries.view(), threshold), queries,
                               {.threshold = threshold}));
  }
}

TEST_P(Codes, FiltersHoldAndLeaveKResults) {
  const Vectors rows = random().vectors(sized(3'000, 90), 12);
  const Vectors queries = random().vectors(3, 12);
  const RowNumbers few{3, 80, 41, 7};
  const RowNumbers own{5, -1, 17};
  for (const Quantized& settings : each_setting()) {
    SCOPED_TRACE(describe(settings));
    const Corpus corpus = compress(rows, settings, Metric::kEuclidean, GraphTest::settings());
    RowSet set = corpus.row_set();
    set.add(MatrixView::of(few));
    for (const SearchOptions& options :
         {SearchOptions{.allow = set, .method = Method::kWalk},
          SearchOptions{.allow = RowFilter::rows(on_device(MatrixView::of(few))),
                        .method = Method::kScan}}) {
      const Neighbors found = corpus.search(queries.view(), 6, options);
      EXPECT_EQ(to_vector(found.counts), RowNumbers(3, 4));
      EXPECT_TRUE(std::ranges::is_permutation(found.rows.row(2).first(4), few));
    }
    if (settings.originals != Originals::kNone) {
      EXPECT_EQ(corpus.search(queries.view(), 6, {.allow = set, .exact = true}).counts(0, 0), 4);
    }
    const Neighbors others = corpus.neighbors(5, MatrixView::of(own), {.exclude = set});
    EXPECT_EQ(to_vector(others.counts), (RowNumbers{5, 0, 5}));
    for (const std::int64_t row : others.rows.row(0)) {
      EXPECT_TRUE(row != 5 && std::ranges::count(few, row) == 0) << row;
    }
  }
}

TEST_P(Codes, FaultsInDeviceArraysBecomeStatuses) {
  if (!is_gpu()) {
    return;
  }
  Vectors queries = random().vectors(3, 8);
  queries[1][2] = NAN;
  const RowNumbers excluded{0, 1, 1'000};
  for (const Quantized& settings : each_setting()) {
    const Corpus corpus = compress(random().vectors(60, 8), settings);
    const Neighbors found =
        search(corpus, on_device(queries.view()), 2,
               {.exclude = RowFilter::per_query(on_device(MatrixView::of(excluded.data(), 3, 1)))});
    EXPECT_EQ(to_vector(found.status), (std::vector{kOk, kBadQuery, kBadRowNumber}))
        << describe(settings);
    EXPECT_EQ(to_vector(found.counts), (RowNumbers{2, 0, 0}));
  }
}

TEST_P(Codes, AGraphOfCodesFindsWhatAScanOfThemDoes) {
  const Vectors rows = random().vectors(sized(6'000, 120), dim());
  const Vectors queries = some_queries();
  std::size_t turn = 0;
  for (const Storage kind : kinds()) {
    SCOPED_TRACE(to_string(kind));
    const Metric metric = kMetrics[turn++];
    const Corpus corpus =
        compress(rows.followed_by(rows.slice(0, 20)), {kind, Originals::kNone}, metric, settings());
    EXPECT_TRUE(has_sound_graph(corpus));
    const Neighbors scanned = corpus.search(queries.view(), 10, {.method = Method::kScan});
    const Neighbors walked =
        corpus.search(queries.view(), 10, {.ef = sized(100, 40), .method = Method::kWalk});
    double same = 0;
    for (std::size_t query = 0; query < queries.rows(); ++query) {
      for (const float score : walked.scores.row(query)) {
        same += std::ranges::count(scanned.scores.row(query), score) > 0 ? 1 : 0;
      }
    }
    EXPECT_GE(same / static_cast<double>(walked.scores.size()), 0.95);
  }
}

TEST_P(Codes, FewOrEqualRowsAndExtremeQueriesAllGetTheirResults) {
  for (const Quantized& settings : each_setting()) {
    for (const Metric metric : kMetrics) {
      const float most = metric == Metric::kEuclidean ? 5e18F : 3e38F;
      const Vectors queries{{1, 2, 3}, {most, -most, 1}, {1e-38F, 0, 0}};
      for (const std::size_t count : sizes({0, 1, 2, kEnough + 1}, {0, kEnough})) {
        SCOPED_TRACE(::testing::Message()
                     << describe(settings) << ", " << to_string(metric) << ", " << count);
        const Neighbors found =
            compress(Vectors(count, 3, 7), settings, metric).search(queries.view(), 3);
        EXPECT_EQ(to_vector(found.counts), RowNumbers(3, std::min<std::int64_t>(count, 3)));
        EXPECT_EQ(found.rows(0, 0), count > 0 ? 0 : -1);
      }
    }
  }
}

TEST_P(Codes, BadRowsAndSettingsAreRefused) {
  for (const Quantized& settings : each_setting()) {
    const Corpus base = compress(random().vectors(5, 4), settings);
    Vectors rows = random().vectors(2 * kEnough, 4);
    rows[70][1] = NAN;
    EXPECT_ERROR(base.appended(rows.view()), .says = {"NaN"}, .row = 70);
    rows[70][1] = 1e20F;
    EXPECT_ERROR(base.appended(rows.view()), .says = {"cannot hold"}, .row = 70);
    EXPECT_EQ(compress(rows, settings, Metric::kCosine).size(), rows.rows());
    EXPECT_ERROR(base.appended(Vectors(kEnough, 5).view()), .says = {"dimension 5"}, .row = 0);
    EXPECT_ERROR(base.shards(), .says = {"f32 or f16"});
  }
  const Vectors rows(2, 4, 1);
  EXPECT_ERROR(compress(rows, {Storage::kF16}), .says = {"kind", "int8"});
  EXPECT_ERROR(compress(rows, {Storage::kInt8, Originals::kHost, 2}), .says = {"subspaces"});
  EXPECT_ERROR(compress(rows, {Storage::kPq, Originals::kHost, 5}),
               .says = {"subspaces is 5", "4"});
}

TEST_P(Codes, MemoryIsAsEstimated) {
  const Vectors rows = random().vectors(sized(5'000, kEnough), 40);
  for (const Quantized& settings : each_setting()) {
    SCOPED_TRACE(describe(settings));
    const MemoryEstimate estimate = estimate_memory(rows.rows(), 40, {.quantized = settings});
    trim();
    device().allocator().reset_peak();
    const std::size_t before = device().allocator().stats(compute::MemoryKind::kDevice).in_use;
    const CorpusMemory memory = compress(rows, settings).memory();
    EXPECT_EQ(estimate.host > 0, settings.originals == Originals::kHost);
    if (!is_gpu()) {
      EXPECT_LE(memory.host, estimate.device + estimate.host);
    } else if (2 * estimate.device < device().largest_allocation()) {
      EXPECT_EQ(memory.device, estimate.device);
      EXPECT_EQ(memory.host, estimate.host);
      EXPECT_LE(device().allocator().stats(compute::MemoryKind::kDevice).peak - before,
                estimate.peak);
    }
  }
}

}  // namespace
}  // namespace nearfield::test
