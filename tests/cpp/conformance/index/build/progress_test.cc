// Progress, timeouts and interrupts.
#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string_view>
#include <thread>
#include <tuple>
#include <vector>

#include "support/device_test.h"

namespace nearfield::test {
namespace {

NEARFIELD_DEVICE_SUITE(LongCalls);

class Stopped : public std::runtime_error {
 public:
  Stopped() : std::runtime_error("stopped") {}
};

/// Records what a Progress is told, and checks that it is told on the calling thread.
struct Stages {
  std::vector<std::uint64_t> done{};
  std::uint64_t total = 0;

  [[nodiscard]] Progress progress() {
    return [this, caller = std::this_thread::get_id()](std::string_view stage, std::uint64_t now,
                                                       std::uint64_t all) {
      EXPECT_EQ(std::this_thread::get_id(), caller);
      EXPECT_FALSE(stage.empty());
      done.push_back(now);
      total = all;
    };
  }
  [[nodiscard]] bool climb_to(std::uint64_t count) const {
    return !done.empty() && std::ranges::is_sorted(done) && done.back() == count && total == count;
  }
};

TEST_P(LongCalls, ProgressClimbsToItsTotal) {
  const Vectors rows = random().vectors(sized(5'000, 20), 4);
  Stages building;
  CorpusOptions options = options_for({});
  options.progress = building.progress();
  const Corpus corpus(rows.view(), options);
  EXPECT_TRUE(building.climb_to(rows.rows()));

  Stages searching;
  corpus.neighbors(3, {}, {.progress = searching.progress()});
  EXPECT_TRUE(searching.climb_to(rows.rows()));
}

TEST_P(LongCalls, AnExceptionFromProgressStopsTheCall) {
  const Corpus corpus = make_corpus(random().vectors(20, 4));
  const Progress stop = [](auto... /*report*/) { throw Stopped(); };
  EXPECT_THROW(corpus.neighbors(3, {}, {.progress = stop}), Stopped);
  EXPECT_EQ(to_vector(corpus.neighbors(3).counts), RowNumbers(20, 3));
}

TEST_P(LongCalls, ATimeoutThatHasPassedStopsEveryCallAndHarmsNothing) {
  const Vectors rows = random().vectors(sized(5'000, 300), 4);
  const Vectors queries = random().vectors(batch(), 4);
  const Corpus corpus = make_corpus(rows);
  const Timeout passed(0);
  CorpusOptions options = options_for({});
  options.timeout = passed;
  const auto times_out = [](const std::function<void()>& call) {
    return throws(call, {.code = ErrorCode::kTimeout, .says = {"timeout"}});
  };
  EXPECT_TRUE(times_out([&] { const Corpus unfinished(rows.view(), options); }));
  EXPECT_TRUE(times_out([&] { std::ignore = corpus.appended(rows.view(), {.timeout = passed}); }));
  EXPECT_TRUE(times_out([&] { corpus.search(queries.view(), 10, {.timeout = passed}); }));
  EXPECT_TRUE(times_out([&] { corpus.neighbors(10, {}, {.timeout = passed}); }));
  EXPECT_TRUE(times_out([&] { corpus.scores(queries.view(), {.timeout = passed}); }));
  EXPECT_TRUE(times_out([&] { std::ignore = topk(rows.view(), 1, {.timeout = passed}); }));
  EXPECT_TRUE(is_exact(corpus, Oracle(rows, {}), queries, {}, {.timeout = std::chrono::hours(9)}));
}

TEST_P(LongCalls, AnInterruptStopsACallThatWouldNeverEnd) {
  const Vectors row(1, 4, 1);
  const auto endless = [&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    return row.view();
  };
  CorpusOptions options = options_for({});
  options.interrupt = [] { throw Stopped(); };
  EXPECT_THROW(std::ignore = Corpus::from_batches(endless, options), Stopped);

  Searcher searcher = make_corpus(row).searcher();
  EXPECT_THROW(std::ignore = searcher.measure(
                   row.view(), 1, {.repeats = 10'000'000, .interrupt = options.interrupt}),
               Stopped);
  EXPECT_EQ(searcher.search(row.view()).counts(0, 0), 1);
}

TEST_P(LongCalls, WithinAndPartitionedSearchesReportToo) {
  const Vectors rows = random().vectors(20, 4);
  Stages matching;
  static_cast<void>(make_corpus(rows).within(rows.view(), 0.9F, {.progress = matching.progress()}));
  EXPECT_TRUE(matching.climb_to(rows.rows()));

  Stages searching;
  const Corpus divided(rows.view(), {.device = device().id() + ",cpu"});
  const Neighbors found = divided.neighbors(3, {}, {.progress = searching.progress()});
  EXPECT_TRUE(searching.climb_to(rows.rows()));
  EXPECT_EQ(to_vector(found.counts), RowNumbers(rows.rows(), 3));
}

TEST_P(LongCalls, AnUploadInSeveralPartsReportsEach) {
  // As float64 they are just over one part.
  const Vectors rows = random().vectors(129, 8'192);
  const std::vector<std::byte> wide = converted(rows, DType::kF64);
  Stages building;
  CorpusOptions options = options_for({.metric = Metric::kDot});
  options.progress = building.progress();
  const Corpus corpus(MatrixView::of(wide.data(), DType::kF64, rows.rows(), rows.dim()), options);
  EXPECT_TRUE(building.climb_to(rows.rows()));
  EXPECT_GE(building.done.size(), is_gpu() ? 2U : 1U);
  const RowNumbers ends{0, 127, 128};
  EXPECT_TRUE(has_bits(corpus.gather(MatrixView::of(ends)).view(), rows.pick(ends)));
}

}  // namespace
}  // namespace nearfield::test
