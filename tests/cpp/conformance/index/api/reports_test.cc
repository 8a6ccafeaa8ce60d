// Routing, and what the runtime says of it and of everything else.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "index/placement/version.h"
#include "support/auto_test.h"

namespace nearfield::test {
namespace {

NEARFIELD_AUTO_SUITE(Reports);

CallStats calls_of(const std::string& operation, const std::string& device) {
  for (const CallStats& calls : stats().calls) {
    if (calls.operation == operation && calls.device == device) {
      return calls;
    }
  }
  return {};
}

TEST_P(Reports, AThresholdDecidesByRowsTimesDimensionsTimesQueries) {
  const Vectors rows = random().vectors(50, 4);
  const Corpus corpus(rows.view());
  configure({.gpu_threshold = 400});
  EXPECT_EQ(gpu_threshold(), 400);
  const Plan small = corpus.search(rows.view().slice(0, 1)).plan;
  EXPECT_EQ(small.device, "cpu");
  EXPECT_TRUE(small.reason.ends_with("below gpu_threshold"));
  EXPECT_EQ(corpus.search(rows.view().slice(0, 2)).plan.device, gpu().id());
  EXPECT_EQ(routing().to_cpu, 1U);
  EXPECT_EQ(routing().to_gpu, 1U);
  EXPECT_ERROR(configure({.threads = 1, .gpu_threshold = NAN}), .says = {"gpu_threshold"});

  configure({.gpu_threshold = kMeasuredThreshold});
  EXPECT_GE(gpu_threshold(), 0);
  EXPECT_NE(corpus.search(rows.view().slice(0, 1)).plan.reason.find("us on the GPU"),
            std::string::npos);
}

TEST_P(Reports, CallsStayOnTheGpuIfTheirArraysOrTheOnlyRowsAreThere) {
  const Vectors rows = random().vectors(50, 4);
  const MatrixView query = rows.view().slice(0, 1);
  configure({.gpu_threshold = HUGE_VAL});
  const Corpus corpus(rows.view());
  EXPECT_EQ(corpus.search(query).plan.device, "cpu");
  EXPECT_EQ(corpus.search(query, 1, {.exclude = corpus.row_set()}).plan.device, gpu().id());
  EXPECT_EQ(corpus.searcher().search(query).plan.device, gpu().id());
  if (is_gpu()) {
    EXPECT_EQ(corpus.search(on_device(query)).plan.device, gpu().id());
    EXPECT_EQ(corpus.memory().host, corpus.memory().device);
    EXPECT_EQ(corpus.to(gpu().id()).memory().host, 0U);
  }
  index::set_mirror_limit(rows.values().size_bytes());
  EXPECT_EQ(corpus.appended(query).search(query).plan.device, gpu().id());
}

TEST_P(Reports, TheHostCopyFollowsEveryBranchOfAppends) {
  const Vectors rows = random().vectors(sized(400, 40), dim());
  const Corpus stem =
      Corpus(rows.view().slice(0, 10), {.index = settings()}).appended(rows.view().slice(10, 1));
  configure({.gpu_threshold = HUGE_VAL});
  for (const std::size_t first : {11, 20}) {
    const Vectors more = rows.slice(first, rows.rows() - 20);
    const Corpus branch =
        stem.appended(more.view().slice(0, 2)).appended(more.view().slice(2, more.rows() - 2));
    EXPECT_TRUE(has_bits(gather_all(branch), rows.slice(0, 11).followed_by(more)));
    const Neighbors found = branch.search(more.view(), 1, {.method = Method::kWalk});
    EXPECT_EQ(found.plan.device, "cpu");
    EXPECT_EQ(found.rows(5, 0), 16);
  }
}

TEST_P(Reports, CallsAreCountedAndTimedByOperationAndDevice) {
  const Vectors rows = random().vectors(50, 4);
  const Corpus corpus(rows.view(), {.device = gpu().id()});
  const auto start = std::chrono::steady_clock::now();
  for (int turn = 0; turn < 3; ++turn) {
    static_cast<void>(corpus.search(rows.view().slice(0, 2)));
  }
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  EXPECT_ERROR(corpus.search(Vectors(1, 4).view()), .row = 0);
  configure({.statistics = false});
  static_cast<void>(corpus.search(rows.view().slice(0, 2)));

  const CallStats searches = calls_of("search", gpu().id());
  EXPECT_EQ(searches.calls, 3U);
  EXPECT_EQ(searches.items, 6U);
  EXPECT_EQ(searches.errors, 1U);
  EXPECT_LE(searches.seconds, elapsed.count());
  EXPECT_DOUBLE_EQ(searches.throughput, 6 / searches.seconds);
  EXPECT_TRUE(0 < searches.p50 && searches.p50 <= searches.p90 && searches.p90 <= searches.p99);
  EXPECT_NEAR(searches.p99, searches.seconds * 2 / 3, searches.seconds * 0.41);
  EXPECT_EQ(calls_of("build", gpu().id()).items, 50U);
  reset_stats();
  EXPECT_TRUE(stats().calls.empty());
}

TEST_P(Reports, MemoryIsCountedByPurpose) {
  const Vectors rows = random().vectors(50, 4);
  {
    const Corpus corpus(rows.view(), {.index = settings(), .device = gpu().id()});
    const RowSet set = corpus.row_set();
    const MemoryStats held = memory();
    EXPECT_EQ(held.rows + held.graphs, corpus.memory().device + corpus.memory().host);
    EXPECT_GT(held.graphs, 0U);
    EXPECT_EQ(held.filters, 256U);
    EXPECT_EQ(held.total,
              held.rows + held.graphs + held.filters + held.results + held.scratch + held.pooled);
  }
  trim();
  EXPECT_EQ(memory().total, 0U);
  EXPECT_GT(memory().peak, 0U);
  reset_stats();
  EXPECT_EQ(memory().peak, 0U);
}

TEST_P(Reports, AMeasurementNamesItsBottleneck) {
  const Vectors rows = random().vectors(50, 4);
  const Measurement measured =
      make_corpus(rows).searcher().measure(rows.view().slice(0, 1), 1, {.repeats = 1});
  EXPECT_DOUBLE_EQ(measured.bandwidth * measured.scan_seconds, 50 * 4 * 4);
  EXPECT_GT(measured.launch_seconds, 0);
  EXPECT_NE(measured.advice.find("Try"), std::string::npos);
  EXPECT_ERROR(Corpus(rows.view(), {.device = "cpu,cpu"}).searcher().measure(rows.view()),
               .says = {"all the rows"});
}

TEST_P(Reports, LongCallsThatAreNoSearchesTimeOutToo) {
  const Vectors rows = random().vectors(50, 4);
  const Timeout none = std::chrono::seconds(0);
  const Corpus corpus = make_corpus(rows);
  const Expected timeout{.code = ErrorCode::kTimeout};
  EXPECT_TRUE(
      throws([&] { corpus.gather(MatrixView::of(first_rows(50)), {.timeout = none}); }, timeout));
  EXPECT_TRUE(throws(
      [&] { static_cast<void>(corpus.searcher().measure(rows.view(), 1, {.timeout = none})); },
      timeout));
  EXPECT_TRUE(throws([&] { corpus.searcher().tune(1, {.timeout = none}); }, timeout));
  EXPECT_TRUE(
      throws([&] { corpus.to("cpu,cpu").search(rows.view(), 1, {.timeout = none}); }, timeout));
}

TEST_P(Reports, AJobOfManyStepsIsRightAndReportsThemInOrder) {
  const Vectors rows = random().vectors(20, 256);
  const Vectors queries = random().vectors(sized(3'000, 600), 256);
  const Corpus corpus(rows.view(), {.device = gpu().id()});
  const Oracle oracle(rows, {});
  trim();
  gpu().allocator().budget().set_limit(memory().total + (sized(4'000, 1'600) << 10));
  std::vector<std::uint64_t> reports;
  const Progress progress = [&](std::string_view /*stage*/, std::uint64_t done,
                                std::uint64_t /*total*/) { reports.push_back(done); };
  EXPECT_TRUE(
      oracle.accepts(corpus.search(queries.view(), 1, {.progress = progress}), queries, {.k = 1}));
  EXPECT_GE(reports.size(), 2U);
  EXPECT_TRUE(std::ranges::adjacent_find(reports, std::greater_equal()) == reports.end());
  EXPECT_EQ(reports.back(), queries.rows());
  EXPECT_TRUE(oracle.accepts(corpus.scores(queries.view()), queries));
}

}  // namespace
}  // namespace nearfield::test
