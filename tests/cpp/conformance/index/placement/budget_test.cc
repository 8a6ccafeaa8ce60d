// What happens when a GPU's memory runs short.
#include <atomic>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "index/placement/version.h"
#include "runtime/pressure.h"
#include "runtime/registry.h"
#include "support/auto_test.h"
#include "support/model.h"

namespace nearfield::test {
namespace {

NEARFIELD_AUTO_SUITE(Budget);

constexpr std::size_t kDim = 256;
constexpr std::size_t kRowBytes = (kDim + 1) * sizeof(float);

TEST_P(Budget, ACorpusOfFourTimesTheBudgetIsSearchedWithinIt) {
  const std::size_t limit = sized(8'192, 512) << 10;
  const Vectors rows = random().vectors(4 * limit / kRowBytes, kDim);
  const Vectors queries = random().vectors(sized(5, 1), kDim);
  gpu().allocator().budget().set_limit(limit);
  const Corpus corpus(rows.view());
  EXPECT_GT(memory().rows, limit / 2);
  EXPECT_TRUE(is_exact(corpus, Oracle(rows, {}), queries));
  EXPECT_LE(memory().peak, limit);
  EXPECT_EQ(memory().limit, limit);
}

TEST_P(Budget, ANamedDeviceRefusesBeforeItLoadsAndStaysUsable) {
  const Vectors rows = random().vectors(2'100, kDim);
  configure({.memory_limit = 2 << 20});
  std::size_t reports = 0;
  const CorpusOptions options{.device = gpu().id(),
                              .progress = [&](auto... /*report*/) { ++reports; }};
  EXPECT_ERROR(Corpus(rows.view(), options), .code = ErrorCode::kOutOfMemory,
               .says = {"memory_limit"});
  const Corpus small(rows.view().slice(0, 60), {.device = gpu().id()});
  EXPECT_ERROR(small.appended(rows.view(), {.progress = options.progress}),
               .code = ErrorCode::kOutOfMemory);
  EXPECT_EQ(reports, 0U);
  EXPECT_TRUE(is_exact(small, Oracle(rows.slice(0, 60), {}), rows.slice(70, 2)));
  EXPECT_EQ(routing().fallbacks, 0U);
}

TEST_P(Budget, ThePoolGoesFirstAndThenTheLeastRecentlyUsedRows) {
  const Vectors rows = random().vectors(100, kDim);
  const MatrixView query = rows.view().slice(0, 1);
  const Corpus older(rows.view());
  const Corpus newer(rows.view());
  const Corpus viewed(rows.view());
  const std::vector<ShardView> views = viewed.shards();
  static_cast<void>(newer.search(query));
  static_cast<void>(older.search(query));

  compute::Allocator& allocator = gpu().allocator();
  const std::size_t each = memory().rows / 3;
  allocator.budget().set_limit(memory().total);
  std::vector<compute::Buffer> taken;
  while (newer.device() != "cpu") {
    ASSERT_EQ(routing().spilled_bytes, 0U);
    taken.push_back(allocator.allocate(4'096, compute::Purpose::kFilters));
  }
  EXPECT_EQ(memory().scratch, 0U);
  EXPECT_EQ(older.device(), gpu().id());
  EXPECT_EQ(routing().spilled_bytes, each);

  // What cannot be met anyway moves nothing.
  EXPECT_ERROR(allocator.allocate(5 * each / 2), .code = ErrorCode::kOutOfMemory);
  EXPECT_EQ(older.device(), gpu().id());
  taken.push_back(allocator.allocate(3 * each / 2));
  EXPECT_EQ(older.device(), "cpu");
  EXPECT_EQ(viewed.device(), gpu().id());
  EXPECT_EQ(older.search(query).rows(0, 0), 0);
}

TEST_P(Budget, FlatRowsLeaveByTheBlockAndAGraphWholeAndBothReturn) {
  index::set_mirror_limit(0);
  const Vectors rows = random().vectors(sized(2'000, 140), dim());
  const Vectors queries = rows.slice(0, 2);
  for (const bool has_graph : {false, true}) {
    const Corpus corpus =
        in_batches(rows, {.metric = Metric::kEuclidean,
                          .index = has_graph ? IndexChoice(settings()) : Index::kFlat});
    const std::vector<std::uint32_t> graph = graph_words(corpus);
    trim();
    const std::size_t whole = memory().total;
    gpu().allocator().budget().set_limit(whole);
    std::optional taken = gpu().allocator().allocate(256);
    EXPECT_EQ(memory().rows == 0, has_graph);
    EXPECT_LT(memory().rows + memory().graphs, whole);
    EXPECT_TRUE(is_exact(corpus, Oracle(rows, kDistance), queries, {}, {.exact = true}));

    configure({.memory_limit = 0});
    if (has_graph) {
      EXPECT_EQ(corpus.search(queries.view()).plan.device, gpu().id());
      EXPECT_EQ(graph_words(corpus), graph);
    }
    EXPECT_TRUE(has_bits(gather_all(corpus), rows));
    EXPECT_EQ(memory().rows + memory().graphs, whole);
  }
  EXPECT_GT(logged("to the host"), 0U);
  EXPECT_GT(logged("back to"), 0U);
}

TEST_P(Budget, AGraphThatDoesNotFitIsBuiltOnTheHost) {
  const Vectors rows = random().vectors(sized(2'000, 140), dim());
  const compute::Buffer ballast = crowd(rows.values().size_bytes() / 2);
  const Corpus corpus = in_batches(rows, {.metric = Metric::kEuclidean, .index = settings()});
  EXPECT_EQ(corpus.device(), "cpu");
  EXPECT_TRUE(has_sound_graph(corpus));
  EXPECT_TRUE(has_bits(gather_all(corpus), rows));
}

TEST_P(Budget, AGpuWithoutMemoryLeavesAllToTheHostInFewBlocks) {
  const Vectors rows = random().vectors(4'000, kDim);
  gpu().allocator().budget().set_limit(1);
  const Corpus corpus(rows.view());
  EXPECT_EQ(corpus.device(), "cpu");
  EXPECT_LE(corpus.shards().size(), 64U);
  EXPECT_EQ(corpus.search(rows.view().slice(3'999, 1)).rows(0, 0), 3'999);
}

TEST_P(Budget, WhatCanNeverFitPushesNothingOut) {
  index::set_mirror_limit(0);
  const Vectors rows = random().vectors(600, kDim);
  gpu().allocator().budget().set_limit(600 << 10);
  const Corpus corpus(rows.view().slice(0, 200));
  EXPECT_EQ(Corpus(rows.view(), {.index = Hnsw{.m = 2, .ef_construction = 2}}).device(), "cpu");
  if (is_gpu() && is_open()) {
    MatrixView many = rows.view();
    many.rows = 1'000;
    many.row_stride = 0;
    EXPECT_ERROR(corpus.scores(many, {.output = Output::kDevice}), .code = ErrorCode::kOutOfMemory);
  }
  EXPECT_EQ(routing().spilled_bytes, 0U);
}

TEST_P(Budget, LoweringItSpillsAtOnceAndSnapshotsThatShareRowsShareTheirCopy) {
  index::set_mirror_limit(0);
  const Vectors rows = random().vectors(100, kDim);
  std::vector<Corpus> history{Corpus(rows.view().slice(0, 80))};
  for (std::size_t row = 80; row < rows.rows(); ++row) {
    history.push_back(history.back().appended(rows.view().slice(row, 1)));
  }
  const std::size_t before = memory().rows;
  const auto on_host = [] {
    return runtime::cpu_device().allocator().in_use(compute::Purpose::kRows);
  };
  const std::size_t others = on_host();
  configure({.memory_limit = 1'024});
  EXPECT_EQ(memory().rows, 0U);
  EXPECT_EQ(on_host() - others, before);
  for (const Corpus& corpus : history) {
    EXPECT_TRUE(has_bits(gather_all(corpus), rows.slice(0, corpus.size())));
  }
}

TEST_P(Budget, ACollectionIsRightWhileItsRowsComeAndGo) {
  for (const std::size_t mirrored : {std::size_t{0}, index::kMirrorLimit}) {
    index::set_mirror_limit(mirrored);
    Collection collection(
        {.metric = Metric::kEuclidean, .index = Hnsw{.m = 3, .ef_construction = 6}});
    Model model;
    for (std::size_t turn = 0; turn < sized(120, 6); ++turn) {
      SCOPED_TRACE(turn);
      const Step step = random_step(model, sized(400, 30), sized(80, 12), random());
      configure({.memory_limit = random().below(3) == 0 ? 1 + random().below(300'000) : 0,
                 .gpu_threshold = random().below(2) == 0 ? 0 : HUGE_VAL});
      step.write(collection);
      model = step.after;
      ASSERT_TRUE(model.matches(collection));
      collection.settle();
    }
  }
}

TEST_P(Budget, ThreadsSearchWhileRowsComeAndGo) {
  index::set_mirror_limit(0);
  const Vectors rows = random().vectors(sized(2'000, 70), dim());
  const Vectors query = random().vectors(1, dim());
  const Oracle oracle(rows, {});
  const Corpus corpus = in_batches(rows, {});
  std::atomic<std::size_t> running = 4;
  std::vector<std::jthread> threads;
  for (std::size_t thread = running; thread > 0; --thread) {
    threads.emplace_back([&] {
      for (std::size_t turn = 0; turn < sized(200, 4); ++turn) {
        EXPECT_TRUE(oracle.accepts(corpus.search(query.view()), query));
      }
      --running;
    });
  }
  while (running > 0) {
    gpu().allocator().budget().set_limit(random().below(2) == 0 ? compute::kNoLimit
                                                                : random().below(600'000));
    runtime::enforce_budget(gpu());
    std::this_thread::yield();
  }
}

}  // namespace
}  // namespace nearfield::test
