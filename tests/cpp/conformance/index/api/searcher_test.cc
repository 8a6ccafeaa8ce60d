// Searcher and Prepared.
#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstddef>
#include <future>
#include <latch>
#include <utility>
#include <vector>

#include "support/device_test.h"

namespace nearfield::test {
namespace {

NEARFIELD_DEVICE_SUITE(Searchers);
NEARFIELD_DEVICE_SUITE(PreparedSearch);

std::size_t requests(compute::Device& device) {
  return device.allocator().stats(compute::MemoryKind::kDevice).requests +
         device.allocator().stats(compute::MemoryKind::kStaging).requests;
}

TEST_P(Searchers, OneSearcherServesChangingShapes) {
  const Vectors rows = random().vectors(sized(8'000, 400), 12);
  const Oracle oracle(rows, {});
  Searcher searcher = make_corpus(rows).searcher();
  for (const std::size_t k : {10, 1'025, 1}) {
    for (const std::size_t count : both_paths()) {
      const Vectors queries = random().vectors(count, 12);
      for (compute::Device* place : places()) {
        EXPECT_TRUE(oracle.accepts(searcher.search(upload(*place, queries), k), queries, {.k = k}));
      }
    }
  }
}

TEST_P(Searchers, NothingIsAllocatedOnceWarm) {
  const Vectors rows = random().vectors(sized(20'000, 300), 12);
  const Corpus corpus = make_corpus(rows);
  const RowNumbers excluded{3, 4};
  for (compute::Device* place : places()) {
    for (const std::size_t count : both_paths()) {
      for (const std::size_t k : {10, 1'025}) {
        const MatrixView queries = upload(*place, random().vectors(count, 12));
        const Neighbors out = guarded_neighbors(*place, count, k);
        const SearchOptions options{
            .exclude = RowFilter::rows(upload(*place, MatrixView::of(excluded))), .out = &out};
        Searcher searcher = corpus.searcher();
        searcher.search(queries, k, options);
        const std::size_t warm = requests(device());
        searcher.search(queries, k, options);
        searcher.search(queries, k, options);
        EXPECT_EQ(requests(device()), warm) << count << " queries, k = " << k;
      }
    }
  }
}

TEST_P(Searchers, EveryScanConfigIsExact) {
  std::size_t turn = 0;
  for (const unsigned block_size : {128, 256, 512}) {
    for (const unsigned rows_per_warp : {1, 2, 4}) {
      for (const unsigned load_width : {4, 8, 16}) {
        const ScanConfig config{block_size, rows_per_warp, load_width};
        const Format format = kFormats.at(turn % kFormats.size());
        const Vectors rows = random().vectors(sized(3'001, 150), turn % 4 == 0 ? 261 : 19);
        const Vectors queries = random().vectors(1 + turn++ % 5, rows.dim());
        Searcher searcher = make_corpus(rows, format).searcher({.config = config});
        EXPECT_EQ(searcher.config(), config);
        EXPECT_TRUE(Oracle(rows, format).accepts(searcher.search(queries.view()), queries))
            << block_size << " threads, " << rows_per_warp << " rows, " << load_width << " bytes";
      }
    }
  }
}

TEST_P(Searchers, AnUnknownScanConfigIsRefused) {
  const Corpus corpus = make_corpus(Vectors(3, 2, 1));
  EXPECT_ERROR(corpus.searcher({.config = {.block_size = 100}}), .says = {"block_size", "100"});
  EXPECT_ERROR(corpus.searcher({.config = {.rows_per_warp = 3}}), .says = {"rows_per_warp", "3"});
  EXPECT_ERROR(corpus.searcher({.config = {.load_width = 32}}), .says = {"load_width", "32"});
}

TEST_P(Searchers, RunOnTheStreamThatTheyAreGiven) {
  const Corpus corpus = make_corpus(Vectors(3, 2, 1));
  const auto queue = device().make_queue();
  const Stream own = corpus.searcher().stream();
  EXPECT_EQ(own.handle != nullptr, is_gpu() && is_open());
  EXPECT_EQ(corpus.searcher({.stream = queue->stream()}).stream(), queue->stream());
}

TEST_P(Searchers, MeasureReportsTimesBytesAndKernels) {
  const std::size_t count = sized(5'000, 300);
  const Corpus corpus = make_corpus(random().vectors(count, 16), {.storage = Storage::kF16});
  const Measurement measured =
      corpus.searcher().measure(random().vectors(1, 16).view(), 10, {.repeats = 2});
  EXPECT_GT(measured.search_seconds, 0);
  EXPECT_GT(measured.scan_seconds, 0);
  EXPECT_GT(measured.read_seconds, 0);
  EXPECT_EQ(measured.bytes, count * 16 * 2);
  EXPECT_EQ(measured.kernels.empty(), !is_gpu());
  for (const KernelReport& kernel : measured.kernels) {
    EXPECT_FALSE(kernel.name.empty());
    EXPECT_GT(kernel.launches, 0U);
    EXPECT_GT(kernel.block_size, 0U);
    if (device().location().kind != Location::Kind::kVulkan) {  // Which does not tell.
      EXPECT_GT(kernel.registers, 0U);
      EXPECT_TRUE(kernel.occupancy > 0 && kernel.occupancy <= 1) << kernel.occupancy;
    }
  }
}

TEST_P(Searchers, TuneTriesEveryConfigAndKeepsTheFastest) {
  const Vectors rows = random().vectors(sized(3'000, 20), 8);
  Searcher searcher = make_corpus(rows).searcher();
  const std::vector<Trial> trials = searcher.tune(3);
  ASSERT_EQ(trials.size(), device().scan_configs().size());
  EXPECT_TRUE(std::ranges::is_sorted(trials, {}, &Trial::seconds));
  EXPECT_EQ(searcher.config(), trials.front().config);
  const Vectors query = random().vectors(1, 8);
  EXPECT_TRUE(Oracle(rows, {}).accepts(searcher.search(query.view()), query));
}

TEST_P(PreparedSearch, EachFutureGetsTheResultsOfItsOwnQueries) {
  const Vectors rows = random().vectors(sized(4'000, 280), 10);
  const Oracle oracle(rows, {});
  Prepared prepared = make_corpus(rows).prepare({.batch = batch(), .k = 7, .workers = 3});
  std::vector<std::pair<Vectors, std::future<Neighbors>>> submitted;
  for (std::size_t index = 0; index < sized(40, 8); ++index) {
    const Vectors queries = random().vectors(batch() - index % batch(), 10);
    // Host queries are gone as soon as submit returns.
    submitted.emplace_back(
        queries, prepared.submit(index % 2 == 0 ? queries.view() : on_device(queries.view())));
  }
  for (auto& [queries, future] : submitted) {
    EXPECT_TRUE(oracle.accepts(future.get(), queries, {.k = 7}));
  }
}

TEST_P(PreparedSearch, AFullQueueIsBusyUntilItDrains) {
  const Vectors query(1, 2, 1);
  std::latch is_held(1);
  std::latch may_go_on(1);
  const auto hold_the_worker = [&] {
    is_held.count_down();
    may_go_on.wait();
  };
  Prepared prepared = make_corpus(query).prepare({.batch = 1, .workers = 1, .queue_size = 2});
  auto running = prepared.submit(query.view(), {.on_ready = hold_the_worker});
  is_held.wait();
  auto first = prepared.submit(query.view());
  auto second = prepared.submit(query.view());
  EXPECT_ERROR(prepared.submit(query.view()), .code = ErrorCode::kBusy, .says = {"2"});
  may_go_on.count_down();
  for (auto* future : {&running, &first, &second}) {
    EXPECT_EQ(future->get().rows(0, 0), 0);
  }
  EXPECT_EQ(prepared.submit(query.view()).get().rows(0, 0), 0);
}

TEST_P(PreparedSearch, CloseFinishesWhatWasSubmittedAndRefusesMore) {
  const Vectors query(1, 2, 1);
  std::atomic<std::size_t> ready = 0;
  Prepared prepared = make_corpus(query).prepare({.batch = 1, .workers = 2});
  std::vector<std::future<Neighbors>> futures(9);
  for (auto& future : futures) {
    future = prepared.submit(query.view(), {.on_ready = [&] { ++ready; }});
  }
  prepared.close();
  EXPECT_EQ(ready, futures.size());
  EXPECT_EQ(futures.back().get().rows(0, 0), 0);
  EXPECT_ERROR(prepared.submit(query.view()), .says = {"closed"});
  prepared.close();
}

TEST_P(PreparedSearch, AWrongShapeIsRefusedAtOnceAndABadQueryThroughItsFuture) {
  const Corpus corpus = make_corpus(Vectors(3, 2, 1));
  Prepared prepared = corpus.prepare({.batch = 2, .workers = 1});
  EXPECT_ERROR(prepared.submit(Vectors(3, 2, 1).view()), .says = {"3", "2"});
  EXPECT_ERROR(prepared.submit(Vectors(1, 5, 1).view()), .says = {"dimension 5", "2"}, .row = 0);
  // Shared, so that it outlives the catch: ThreadSanitizer cannot see an exception's own count.
  const auto failed = prepared.submit(Vectors{{1, 1}, {NAN, 1}}.view()).share();
  EXPECT_ERROR(failed.get(), .says = {"query 1"}, .row = 1);
  EXPECT_EQ(prepared.submit(Vectors(1, 2, 1).view()).get().counts(0, 0), 3);

  EXPECT_ERROR(corpus.prepare({.batch = 0}), .says = {"batch"});
  EXPECT_ERROR(corpus.prepare({.k = 0}), .says = {"k"});
  EXPECT_ERROR(corpus.prepare({.workers = 0}), .says = {"workers"});
}

TEST_P(Searchers, MeasuringChangesNoRowWhateverItsBits) {
  // The one word for which a GPU's kernel that only reads also writes.
  const Vectors rows{{std::bit_cast<float>(0x9E37'79B9U)}, {0}, {0}, {0}};
  const Corpus corpus = make_corpus(rows, {.metric = Metric::kDot});
  EXPECT_GT(corpus.searcher().measure(rows.view(), 1, {.repeats = 1}).read_seconds, 0);
  EXPECT_TRUE(has_bits(gather_all(corpus), rows));
}

TEST_P(Searchers, AnAssignedSearcherOrPoolSearchesItsNewCorpus) {
  const Vectors query(1, 2, 1);
  const Corpus one = make_corpus(query);
  const Corpus two = one.appended(query.view());
  Searcher searcher = one.searcher();
  searcher = two.searcher();
  EXPECT_EQ(searcher.search(query.view()).counts(0, 0), 2);
  Prepared pool = one.prepare({.batch = 1, .workers = 1});
  pool = two.prepare({.batch = 1, .workers = 1});
  EXPECT_EQ(pool.submit(query.view()).get().counts(0, 0), 2);
}

}  // namespace
}  // namespace nearfield::test
