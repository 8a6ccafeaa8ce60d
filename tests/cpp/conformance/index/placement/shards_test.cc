// Every call gives the same answers however the rows are divided among devices and the host.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "support/auto_test.h"
#include "support/model.h"
#include "support/temporary.h"

namespace nearfield::test {
namespace {

class Pieces : public AutoTest {
 protected:
  static constexpr std::size_t kDim = 12;

  /// Calls `check` with the rows in each way of dividing them.
  void for_each_division(const Vectors& rows, Format format,
                         const std::function<void(const Corpus&)>& check) {
    CorpusOptions options{.metric = format.metric, .storage = format.storage};
    const std::string& id = device().id();
    const std::array lists{id + "," + id, "cpu," + id + ",cpu"};
    for (const std::string& devices : lists) {
      SCOPED_TRACE(devices);
      options.device = devices;
      check(devices.starts_with("cpu,") ? in_batches(rows, options) : Corpus(rows.view(), options));
    }
    options.device = "auto";
    const compute::Buffer ballast =
        crowd(estimate_memory(rows.rows(), kDim, {format.storage}).device * 3 / 4);
    const Corpus split = in_batches(rows, options);
    for (const double threshold : {0.0, HUGE_VAL}) {
      SCOPED_TRACE(threshold == 0 ? "streamed" : "scanned on the host");
      ASSERT_EQ(split.shards().front().device, gpu().id());
      ASSERT_EQ(split.shards().back().device, "cpu");
      configure({.gpu_threshold = threshold});
      check(split);
    }
    EXPECT_EQ(routing().fallbacks, 0U);
  }

  /// Their scores are exact on every device, and often equal.
  [[nodiscard]] Vectors some_rows(std::size_t count = sized(3'000, 140)) {
    return random().integers(count, kDim, -2, 2);
  }
};
INSTANTIATE_TEST_SUITE_P(, Pieces, ::testing::ValuesIn(expected_devices()), DeviceTest::name);

TEST_P(Pieces, SearchesAreExactAndBreakTiesByTheLowerRow) {
  const Vectors rows = some_rows();
  const Vectors queries = some_rows(batch());
  const Oracle oracle(rows, kDistance);
  for_each_division(rows, kDistance, [&](const Corpus& corpus) {
    EXPECT_TRUE(is_exact(corpus, oracle, queries));
    EXPECT_TRUE(is_exact(corpus, oracle, queries.slice(0, 1), {.k = rows.rows() + 3}));
    EXPECT_TRUE(is_exact(corpus, oracle, queries.slice(0, 2), {.threshold = 4}, {.threshold = 4}));
    EXPECT_TRUE(oracle.accepts(corpus.within(queries.view().slice(0, 2), 7), queries.slice(0, 2),
                               {.threshold = 7}));
    EXPECT_TRUE(oracle.accepts(corpus.searcher().search(queries.view()), queries));
    EXPECT_EQ(corpus.search(queries.view().slice(0, 0)).rows.rows(), 0U);
  });
  EXPECT_GT(routing().streamed, 0U);
}

TEST_P(Pieces, RealScoresMergeInEveryDirection) {
  const Vectors rows = random().vectors(sized(3'000, 140), kDim);
  const Vectors queries = random().vectors(2, kDim);
  for (const Format format : {Format{Metric::kCosine, Storage::kF16}, Format{Metric::kDot}}) {
    const Oracle oracle(rows, format);
    for_each_division(rows, format, [&](const Corpus& corpus) {
      EXPECT_TRUE(is_exact(corpus, oracle, queries));
      EXPECT_TRUE(oracle.accepts(corpus.scores(queries.view()), queries));
    });
  }
}

TEST_P(Pieces, FiltersGoByTheCorpussOwnRowNumbers) {
  const Vectors rows = some_rows();
  const Vectors queries = some_rows(2);
  const Oracle oracle(rows, kDistance);
  std::vector<std::uint8_t> flags(rows.rows());
  for (std::size_t row = 0; row < rows.rows(); row += 3) {
    flags[row] = 1;
  }
  const std::size_t half = rows.rows() / 2;
  const RowNumbers numbers = random().row_numbers(2 * half, rows.rows());
  const MatrixView lists = MatrixView::of(numbers.data(), 2, half);
  const auto is_listed = [&](std::size_t query, std::size_t row) {
    return std::ranges::count(std::span(numbers).subspan(query * half, half),
                              static_cast<std::int64_t>(row)) > 0;
  };
  const auto is_anywhere = [&](std::size_t row) { return is_listed(0, row) || is_listed(1, row); };

  for_each_division(rows, kDistance, [&](const Corpus& corpus) {
    const auto holds = [&](const SearchOptions& options,
                           std::function<bool(std::size_t, std::size_t)> rule) {
      return is_exact(corpus, oracle, queries, {.is_eligible = std::move(rule)}, options);
    };
    const RowFilter mask = RowFilter::mask(MatrixView::of(flags));
    EXPECT_TRUE(
        holds({.allow = mask, .exclude = RowFilter::per_query(on_device(lists))},
              [&](auto query, auto row) { return row % 3 == 0 && !is_listed(query, row); }));
    EXPECT_TRUE(holds({.allow = RowFilter::per_query(lists), .exclude = mask},
                      [&](auto query, auto row) { return row % 3 != 0 && is_listed(query, row); }));
    RowSet set = corpus.row_set();
    set.add(lists);
    EXPECT_TRUE(
        holds({.exclude = set}, [&](auto /*query*/, auto row) { return !is_anywhere(row); }));
    EXPECT_TRUE(holds({.allow = RowFilter::rows(on_device(lists))},
                      [&](auto /*query*/, auto row) { return is_anywhere(row); }));
  });
}

TEST_P(Pieces, StoredRowsComeBackInTheirOrder) {
  const Vectors rows = some_rows();
  const Vectors more = some_rows(9);
  const RowNumbers picked = random().row_numbers(50, rows.rows());
  const RowNumbers own{static_cast<std::int64_t>(rows.rows()) - 1, -1, 0};
  const Oracle oracle(rows, kDistance);
  for_each_division(rows, kDistance, [&](const Corpus& corpus) {
    EXPECT_TRUE(has_bits(corpus.gather(on_device(MatrixView::of(picked))).to_host().view(),
                         rows.pick(picked)));
    const auto is_other = [&](std::size_t query, std::size_t row) {
      return own[query] >= 0 && own[query] != static_cast<std::int64_t>(row);
    };
    EXPECT_TRUE(oracle.accepts(corpus.neighbors(5, MatrixView::of(own)), rows.pick(own),
                               {.k = 5, .is_eligible = is_other}));
    EXPECT_TRUE(has_bits(gather_all(corpus.appended(more.view())), rows.followed_by(more)));
    EXPECT_TRUE(has_bits(gather_all(corpus.to("cpu")), rows));
    const TemporaryFile file;
    corpus.save(file.path());
    EXPECT_TRUE(has_bits(gather_all(Corpus::load(file.path(), {.device = "cpu,cpu"})), rows));
  });
}

TEST_P(Pieces, FaultsAreThrownForHostArraysAndMarkedForDeviceArrays) {
  const Vectors rows = some_rows();
  Vectors queries = some_rows(3);
  queries[1][0] = NAN;
  const RowNumbers lists{0, 1, static_cast<std::int64_t>(rows.rows())};
  const MatrixView column = MatrixView::of(lists.data(), 3, 1);
  for_each_division(rows, kDistance, [&](const Corpus& corpus) {
    EXPECT_ERROR(corpus.search(queries.view()), .says = {"query 1"}, .row = 1);
    EXPECT_ERROR(corpus.appended(queries.view()), .says = {"row 1"}, .row = 1);
    EXPECT_ERROR(corpus.neighbors(1, column), .says = {"out of range"});
    if (is_gpu()) {
      const Neighbors found = corpus.search(on_device(queries.view()), 2,
                                            {.exclude = RowFilter::per_query(on_device(column))});
      EXPECT_EQ(found.rows.location(), device().location());
      EXPECT_EQ(to_vector(found.status), (std::vector{kOk, kBadQuery, kBadRowNumber}));
      EXPECT_EQ(to_vector(found.counts), (RowNumbers{2, 0, 0}));
      EXPECT_TRUE(std::isnan(to_vector(corpus.gather(on_device(column))).back()));
      EXPECT_TRUE(std::isnan(to_vector(corpus.scores(on_device(queries.view())))[rows.rows()]));
    }
  });
  EXPECT_EQ(routing().failures, 0U);
}

TEST_P(Pieces, EachPartitionHasAGraphOfItsOwn) {
  const Vectors rows = random().vectors(sized(4'000, 120), dim());
  const Vectors queries = some_queries();
  const std::string devices = device().id() + ",cpu";
  const Corpus whole = make_graph(rows);
  const Corpus parted = whole.to(devices);
  EXPECT_EQ(parted.device(), devices);
  EXPECT_EQ(parted.shards().back().first_row, rows.rows() / 2);

  const SearchOptions walking{.method = Method::kWalk};
  const Neighbors found = parted.search(queries.view(), 10, walking);
  EXPECT_EQ(found.plan.device, devices);
  EXPECT_FALSE(found.plan.exact);
  EXPECT_TRUE(is_truthful(found, Oracle(rows, kDistance), queries));
  EXPECT_GE(parted.recall(queries.view(), 10, walking), recall(whole, queries) - leeway());
  const TemporaryFile file;
  EXPECT_ERROR(parted.save_hnswlib(file.path()), .says = {"one graph"});
  parted.save(file.path());
  EXPECT_TRUE(has_sound_graph(Corpus::load(file.path(), {.device = "cpu"})));
}

TEST_P(Pieces, PartitionsStayEvenAndInFewRunsAsRowsTrickleIn) {
  const Vectors rows = some_rows(sized(1'000, 60));
  Corpus corpus(rows.view().slice(0, 0), {.metric = Metric::kDot, .device = gpu().id() + ",cpu"});
  for (std::size_t row = 0; row < rows.rows(); ++row) {
    corpus = corpus.appended(rows.view().slice(row, 1));
  }
  std::size_t on_cpu = 0;
  for (const ShardView& shard : corpus.shards()) {
    on_cpu += shard.device == "cpu" ? shard.vectors.rows : 0;
  }
  EXPECT_NEAR(static_cast<double>(on_cpu) / static_cast<double>(rows.rows()), 0.5, 0.1);
  EXPECT_LT(corpus.shards().size(), 40U);
  EXPECT_TRUE(has_bits(gather_all(corpus), rows));
}

TEST_P(Pieces, ACollectionInPartitionsAgreesWithAPlainMap) {
  const TemporaryFile file;
  CollectionOptions options{.metric = Metric::kEuclidean, .device = device().id() + ",cpu"};
  Collection collection(file.path(), options);
  collection.set_index(Hnsw{.m = 3, .ef_construction = 6});
  Model model;
  for (std::size_t turn = 0; turn < sized(100, 8); ++turn) {
    SCOPED_TRACE(turn);
    const Step step = random_step(model, sized(400, 30), sized(80, 12), random());
    step.write(collection);
    model = step.after;
    if (turn % 4 == 3) {
      collection.close();
      options.device = turn % 8 == 3 ? "cpu" : device().id() + "," + device().id();
      collection = Collection(file.path(), options);
    }
    ASSERT_TRUE(model.matches(collection));
    collection.settle();
  }
}

TEST_P(Pieces, AListMustNameItsDevices) {
  const Vectors rows = some_rows(3);
  EXPECT_ERROR(Corpus(rows.view(), {.device = "cpu,auto"}), .says = {"auto", "list"});
  EXPECT_ERROR(Corpus(rows.view(), {.device = "cpu,"}), .says = {"device is \"\""});
  EXPECT_ERROR(Corpus(rows.view(), {.device = "cpu,cuda:99"}), .code = ErrorCode::kDeviceError);
}

TEST_P(Pieces, RoutesByMeasuredTimesSayWhyAndChangeNoResult) {
  const Vectors rows = some_rows();
  const Vectors queries = some_rows(2);
  const Oracle oracle(rows, kDistance);
  const auto is_timed = [](const Plan& plan) {
    return plan.reason.find("us on the CPU") != std::string::npos;
  };
  configure({.gpu_threshold = kMeasuredThreshold});
  const Corpus flat(rows.view(), {.metric = Metric::kEuclidean});
  const Neighbors scanned = flat.search(queries.view());
  EXPECT_TRUE(is_timed(scanned.plan));
  EXPECT_TRUE(oracle.accepts(scanned, queries));
  EXPECT_TRUE(oracle.accepts(flat.scores(queries.view()), queries));

  const RowNumbers own{5, 7};
  const Neighbors scored = flat.search(
      queries.view(), 1, {.allow = RowFilter::per_query(MatrixView::of(own.data(), 2, 1))});
  EXPECT_TRUE(is_timed(scored.plan));
  EXPECT_EQ(to_vector(scored.rows), own);

  const Neighbors walked = flat.with_index(Hnsw{.m = 2, .ef_construction = 2})
                               .search(queries.view(), 10, {.method = Method::kWalk});
  EXPECT_TRUE(is_timed(walked.plan));
  EXPECT_TRUE(is_truthful(walked, oracle, queries));
  EXPECT_EQ(routing().to_cpu + routing().to_gpu, 4U);
}

TEST_P(Pieces, MeasuredTimesDecideWhetherRowsAreStreamed) {
  const Vectors rows = some_rows();
  const Vectors queries = some_rows(batch());
  const compute::Buffer ballast = crowd(estimate_memory(rows.rows(), kDim).device * 3 / 4);
  const Corpus split = in_batches(rows, {.metric = Metric::kEuclidean});
  configure({.gpu_threshold = kMeasuredThreshold});
  EXPECT_TRUE(Oracle(rows, kDistance).accepts(split.search(queries.view()), queries));
  EXPECT_EQ(routing().to_cpu + routing().to_gpu, 1U);
}

TEST_P(Pieces, BadQueriesAndRowNumbersOnTheDeviceSpoilOnlyTheirOwnResults) {
  if (!is_gpu() || !is_open()) {
    GTEST_SKIP() << "callers have no arrays on this device";
  }
  const Vectors rows = some_rows(20);
  const Corpus corpus(rows.view(),
                      {.metric = Metric::kEuclidean, .device = device().id() + ",cpu"});
  Vectors queries = rows.slice(18, 2);
  queries[0][0] = NAN;
  const Array<float> scores = corpus.scores(on_device(queries.view())).to_host();
  EXPECT_TRUE(std::ranges::all_of(scores.row(0), [](float score) { return std::isnan(score); }));
  EXPECT_EQ(scores(1, 19), 0);

  const RowNumbers numbers{3, 20};
  const MatrixView one_is_bad = on_device(MatrixView::of(numbers));
  EXPECT_EQ(to_vector(corpus.neighbors(1, one_is_bad).status), (std::vector{kOk, kBadRowNumber}));
  const Neighbors filtered =
      corpus.search(on_device(rows.view().slice(0, 1)), 1, {.allow = RowFilter::rows(one_is_bad)});
  EXPECT_EQ(to_vector(filtered.status), std::vector{kBadRowNumber});
}

TEST_P(Pieces, QueriesOnTheDeviceAreNotRefusedWhenTheyTakeSeveralSteps) {
  if (!is_gpu() || !is_open()) {
    GTEST_SKIP() << "callers have no arrays on this device";
  }
  Vectors queries(sized(1'000, 40), 2'048, 1);
  const Corpus corpus(queries.view().slice(0, 1), {.device = gpu().id()});
  queries[queries.rows() - 1][0] = NAN;
  const MatrixView there = on_device(queries.view());
  const compute::Buffer ballast = crowd(256U << 10);
  RowNumbers counts(queries.rows(), 1);
  counts.back() = 0;
  EXPECT_EQ(to_vector(corpus.search(there, 1).counts), counts);
}

}  // namespace
}  // namespace nearfield::test
