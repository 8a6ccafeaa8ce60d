// What happens when a GPU fails.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "index/placement/version.h"
#include "runtime/health.h"
#include "support/auto_test.h"
#include "support/model.h"
#include "support/temporary.h"

namespace nearfield::test {
namespace {

class Fallback : public AutoTest {
 protected:
  /// Calls `attempt(arm)` until its work gets through without a failure. `arm` makes a later step
  /// of the GPU fail each time.
  void fail_each_step(const std::function<void(std::size_t steps)>& arm,
                      const std::function<void(const std::function<void()>&)>& attempt) {
    for (std::size_t steps = 0;; steps += sized(1, 1 + steps / 2)) {
      SCOPED_TRACE(steps);
      trim();
      attempt([&] { arm(steps); });
      if (!revive() || HasFailure()) {
        EXPECT_GT(steps, 0U);
        return;
      }
    }
  }

  static constexpr Hnsw kSmallGraph{.m = 3, .ef_construction = 6};
};
INSTANTIATE_TEST_SUITE_P(, Fallback, ::testing::ValuesIn(expected_devices()), DeviceTest::name);

TEST_P(Fallback, EveryCallSurvivesTheFailureOfEachOperationAndAllocation) {
  const Vectors rows = random().integers(sized(60, 12), 5, -9, 9);
  const Vectors queries = random().integers(2, 5, -9, 9);
  const Oracle oracle(rows, kDistance);
  const auto use = [&](const IndexChoice& index) {
    const std::size_t half = rows.rows() / 2;
    const Corpus first(rows.view().slice(0, half), {.metric = Metric::kEuclidean, .index = index});
    const Corpus corpus = first.appended(rows.view().slice(half, half));
    EXPECT_TRUE(oracle.accepts(corpus.search(queries.view(), 10, {.exact = true}), queries));
    EXPECT_TRUE(is_truthful(corpus.searcher().search(queries.view()), oracle, queries));
    EXPECT_TRUE(oracle.accepts(corpus.within(queries.view(), 15), queries, {.threshold = 15}));
    EXPECT_TRUE(oracle.accepts(corpus.scores(queries.view()), queries));
    EXPECT_TRUE(has_bits(gather_all(corpus), rows));
    EXPECT_TRUE(has_bits(gather_all(first), rows.slice(0, half)));
  };
  for (const std::size_t mirrored : {std::size_t{0}, index::kMirrorLimit}) {
    index::set_mirror_limit(mirrored);
    const IndexChoice index = mirrored > 0 ? IndexChoice(kSmallGraph) : Index::kFlat;
    // An allocation that fails is tried again, after the pool is given back.
    for (const auto& [code, count] : {std::pair(ErrorCode::kDeviceError, std::size_t{1}),
                                      std::pair(ErrorCode::kOutOfMemory, SIZE_MAX)}) {
      fail_each_step([&, code = code,
                      count = count](std::size_t steps) { gpu().fail_after(steps, code, count); },
                     [&](const auto& arm) {
                       arm();
                       use(index);
                     });
    }
  }
}

TEST_P(Fallback, AFailedCallIsAnsweredByTheCpuAndLoggedOnce) {
  const Vectors rows = random().vectors(50, 4);
  const Corpus corpus(rows.view());
  const auto device_of_search = [&] { return corpus.search(rows.view().slice(0, 1)).plan.device; };
  for (int turn = 0; turn < 5; ++turn) {
    gpu().fail_after(0, ErrorCode::kDeviceError);
    const Plan plan = corpus.search(rows.view().slice(0, 1)).plan;
    EXPECT_EQ(plan.device, "cpu");
    EXPECT_TRUE(plan.reason.ends_with(gpu().id() + " failed"));
    EXPECT_EQ(device_of_search(), gpu().id());
  }
  EXPECT_EQ(logged("told to fail"), 1U);
  EXPECT_EQ(routing().fallbacks, 5U);
  EXPECT_TRUE(routing().in_use);
}

TEST_P(Fallback, RepeatedFailuresRestTheGpuUntilARetryWorks) {
  const Vectors rows = random().vectors(50, 4);
  const Corpus corpus(rows.view());
  const auto plan = [&] { return corpus.search(rows.view().slice(0, 1)).plan; };
  gpu().fail_after(0, ErrorCode::kDeviceError, SIZE_MAX);
  for (int turn = 0; turn < 3; ++turn) {
    EXPECT_TRUE(routing().in_use);
    EXPECT_EQ(plan().device, "cpu");
  }
  // Each failed retry doubles the rest, so that from here on it outlasts the test.
  for (int retry = 0; retry < 8; ++retry) {
    runtime::Health(gpu()).end_back_off();
    EXPECT_EQ(plan().device, "cpu");
  }
  gpu().mend();
  EXPECT_FALSE(routing().in_use);
  EXPECT_NE(plan().reason.find("out of use"), std::string::npos);
  EXPECT_EQ(Corpus(rows.view()).device(), "cpu");
  EXPECT_EQ(routing().failures, 11U);
  EXPECT_EQ(logged("out of use"), 1U);

  runtime::Health(gpu()).end_back_off();
  EXPECT_EQ(plan().device, gpu().id());
  EXPECT_EQ(logged("back in use"), 1U);
}

TEST_P(Fallback, BadInputIsNoFailureOfTheDevice) {
  const Vectors rows = random().vectors(50, 4);
  const Corpus corpus(rows.view());
  MatrixView elsewhere = rows.view();
  elsewhere.location = Location::cuda(99);
  for (int turn = 0; turn < 4; ++turn) {
    EXPECT_ERROR(corpus.search(Vectors(1, 4, NAN).view()), .row = 0);
    EXPECT_ERROR(corpus.appended(Vectors(1, 4, NAN).view()), .row = 0);
    EXPECT_ERROR(corpus.search(elsewhere), .code = ErrorCode::kDeviceError);
    EXPECT_ERROR(corpus.search(rows.view(), 1, {.timeout = std::chrono::seconds(0)}),
                 .code = ErrorCode::kTimeout);
  }
  EXPECT_EQ(routing().failures + routing().fallbacks, 0U);
}

TEST_P(Fallback, ANamedDeviceRaisesInstead) {
  const Vectors rows = random().vectors(50, 4);
  const Corpus corpus(rows.view(), {.device = gpu().id()});
  gpu().fail_after(0, ErrorCode::kDeviceError);
  EXPECT_ERROR(corpus.search(rows.view()), .code = ErrorCode::kDeviceError, .says = {"told to"});
  EXPECT_EQ(corpus.search(rows.view().slice(0, 1)).plan.device, gpu().id());
}

TEST_P(Fallback, AfterALostContextACorpusHasItsHostCopyOrSaysThatItHasNone) {
  const Vectors rows = random().vectors(50, 4);
  const Vectors first = rows.slice(0, 40);
  const Corpus mirrored(first.view(), {.index = kSmallGraph});
  index::set_mirror_limit(0);
  const Corpus bare(first.view());
  gpu().lose_after(0);
  EXPECT_EQ(graph_of(mirrored.to("cpu")).shape.rows, 40U);
  EXPECT_TRUE(has_bits(gather_all(mirrored.appended(rows.view().slice(40, 10))), rows));
  EXPECT_TRUE(is_truthful(mirrored.search(rows.view()), Oracle(first, {}), rows));
  EXPECT_ERROR(bare.search(rows.view()), .code = ErrorCode::kDeviceError,
               .says = {"no copy on the host"});
  EXPECT_TRUE(is_exact(Corpus(rows.view()), Oracle(rows, {}), first));
}

TEST_P(Fallback, CallsThatTimeOutStillBringTheRowsToTheHost) {
  index::set_mirror_limit(0);
  const Vectors rows = random().vectors(140, 4);
  const Corpus corpus = in_batches(rows, {});
  for (int failure = 0; failure < 9; ++failure) {
    runtime::Health(gpu()).end_back_off();
    runtime::Health(gpu()).lost(DeviceFault(ErrorCode::kDeviceError, ""));
  }
  for (int turn = 0; turn < 10; ++turn) {
    EXPECT_ERROR(corpus.search(rows.view(), 1, {.timeout = std::chrono::seconds(0)}),
                 .code = ErrorCode::kTimeout);
  }
  EXPECT_EQ(corpus.device(), "cpu");
  EXPECT_TRUE(has_bits(gather_all(corpus), rows));
}

TEST_P(Fallback, AReaderGetsItsFileBackForNewSnapshotsAndIsToldOfTheNews) {
  index::set_mirror_limit(0);
  const Vectors rows = random().vectors(9, 4);
  const TemporaryFile file;
  Collection writer(file.path(), {.device = "cpu"});
  writer.add(numbered(5), rows.view().slice(0, 5));
  Collection reader(file.path(), {.read_only = true});
  writer.add(numbered(4, 5), rows.view().slice(5, 4));
  gpu().lose_after(0);
  EXPECT_ERROR(reader.snapshot().search(rows.view()), .code = ErrorCode::kDeviceError);
  EXPECT_EQ(reader.snapshot().search(rows.view(), 1).rows(8, 0), 8);
  EXPECT_TRUE(reader.refresh());
  EXPECT_FALSE(reader.refresh());
}

TEST_P(Fallback, ACollectionLosesNothingWheneverTheContextIsLost) {
  for (const bool has_file : {true, false}) {
    index::set_mirror_limit(has_file ? 0 : index::kMirrorLimit);
    const Vectors vectors = random().integers(12, Model::kDim, -9, 9);
    const auto write = [&](Collection& collection, Model& model, std::size_t first,
                           std::size_t count) {
      collection.upsert(numbered(count, first), vectors.view().slice(first, count),
                        Strings(count, R"({"group":0})"));
      for (std::size_t row = first; row < first + count; ++row) {
        model.records[std::to_string(row)] = {{vectors[row].begin(), vectors[row].end()}, 0};
      }
    };
    fail_each_step(
        [&](std::size_t steps) { gpu().lose_after(steps); },
        [&](const auto& arm) {
          const TemporaryFile file;
          const CollectionOptions options{.metric = Metric::kEuclidean, .index = kSmallGraph};
          Collection collection = has_file ? Collection(file.path(), options) : Collection(options);
          Model model;
          write(collection, model, 0, 8);
          arm();
          EXPECT_EQ(collection.search(vectors.view().slice(3, 1), 1).front().front().score, 0);
          write(collection, model, 6, 6);
          EXPECT_EQ(collection.get({"11"}).front().value().vector, model.records["11"].vector);
          collection.compact();
          EXPECT_EQ(collection.search(vectors.view().slice(9, 1), 1).front().front().score, 0);
          if (!routing().in_use) {
            EXPECT_TRUE(model.matches(collection));
          }
          collection.close();
          if (has_file) {
            EXPECT_TRUE(model.matches(Collection(file.path(), {.device = "cpu"})));
          }
        });
  }
}

TEST_P(Fallback, EveryFieldIsReloadedWheneverTheContextIsLost) {
  index::set_mirror_limit(0);
  const Vectors rows = random().integers(4, 3, 1, 9);
  const std::vector<std::int64_t> offsets{0, 1, 4};
  fail_each_step(
      [&](std::size_t steps) { gpu().lose_after(steps); },
      [&](const auto& arm) {
        const TemporaryFile file;
        Collection collection(file.path(), {.fields = {{"dense", Dense{}}, {"multi", Multi{}}}});
        collection.add(numbered(2), {{"dense", {rows.view().slice(0, 2)}},
                                     {"multi", {MultiView{offsets, rows.view()}}}});
        arm();
        collection.update({"0"}, {}, {.vectors = {{"dense", {rows.view().slice(3, 1)}}}});
        const auto vectors = collection.get({"0"}).front().value().vectors;
        EXPECT_TRUE(std::ranges::equal(std::get<std::vector<float>>(vectors.at("dense")), rows[3]));
        EXPECT_TRUE(std::ranges::equal(std::get<MultiVector>(vectors.at("multi")).values, rows[0]));
      });
}

TEST_P(Fallback, ACollectionInMemoryWithNoHostCopySaysThatItsRowsAreLost) {
  index::set_mirror_limit(0);
  const Vectors rows = random().vectors(5, 4);
  Collection collection;
  collection.add(numbered(5), rows.view());
  gpu().lose_after(0);
  const Expected lost{.code = ErrorCode::kDeviceError, .says = {"no copy on the host"}};
  EXPECT_TRUE(throws([&] { static_cast<void>(collection.search(rows.view())); }, lost));
  EXPECT_TRUE(throws([&] { collection.add(numbered(5, 5), rows.view()); }, lost));
  EXPECT_EQ(collection.size(), 5U);
}

TEST_P(Fallback, ACompressedCollectionKeepsItsOriginalsWheneverTheContextIsLost) {
  if (!device().can_hold(Storage::kInt8)) {
    GTEST_SKIP() << "the device holds no codes";
  }
  const Vectors rows = random().integers(8, 4, -9, 9);
  const auto attempt = [&](Originals originals, const std::function<void()>& arm) {
    Collection collection(
        {.metric = Metric::kEuclidean, .quantized = Quantized{Storage::kInt8, originals}});
    collection.add(numbered(4), rows.view().slice(0, 4));
    arm();
    collection.add(numbered(4, 4), rows.view().slice(4, 4));
    for (const Hits& hits : collection.search(rows.view(), 1)) {
      EXPECT_EQ(hits.front().score, 0);
    }
  };
  fail_each_step([&](std::size_t steps) { gpu().lose_after(steps); },
                 [&](const auto& arm) { attempt(Originals::kHost, arm); });
  // A view of these leads past the FaultyDevice, so reading spoilt memory would not fail here.
  fail_each_step(
      [&](std::size_t steps) { gpu().fail_after(steps, ErrorCode::kDeviceError, SIZE_MAX); },
      [&](const auto& arm) { attempt(Originals::kDevice, arm); });
}

TEST_P(Fallback, ADeletionWhoseCompactionBreaksANamedDeviceChangesNothing) {
  const Vectors rows = random().vectors(130, 2);
  Collection collection({.device = gpu().id()});
  collection.add(numbered(130), rows.view());
  gpu().fail_after(0, ErrorCode::kDeviceError);
  EXPECT_ERROR(collection.remove({.ids = numbered(120)}), .code = ErrorCode::kDeviceError);
  EXPECT_EQ(collection.size(), 130U);
  EXPECT_EQ(collection.remove({.ids = numbered(120)}), 120U);
  EXPECT_EQ(collection.info().deleted, 0U);
}

TEST_P(Fallback, ARowSetThatTheGpuFailedToMakeStillFilters) {
  const Vectors rows{{1, 0}, {1, 1}};
  const Corpus corpus(rows.view());
  gpu().fail_after(0, ErrorCode::kDeviceError);
  RowSet seen = corpus.row_set();
  EXPECT_EQ(routing().failures, 1U);
  seen.add(MatrixView::of(first_rows(1)));
  EXPECT_EQ(to_vector(corpus.search(rows.view(), 1, {.exclude = seen}).rows), (RowNumbers{1, 1}));
}

TEST_P(Fallback, ANamedDeviceRaisesAtAnyStepOfResultsThatStayOnIt) {
  if (!is_open()) {
    GTEST_SKIP() << "callers have no arrays on this device";
  }
  const Vectors rows{{1, 0}, {0, 1}};
  const Corpus corpus(rows.view(), {.device = gpu().id()});
  Neighbors found;
  const auto search = [&] { found = corpus.search(rows.view(), 1, {.output = Output::kDevice}); };
  std::size_t steps = 0;
  for (;; ++steps) {
    trim();
    gpu().fail_after(steps, ErrorCode::kDeviceError);
    if (!throws(search, {.code = ErrorCode::kDeviceError, .says = {"told to fail"}})) {
      break;
    }
  }
  gpu().mend();
  EXPECT_GT(steps, 1U);
  EXPECT_EQ(to_vector(found.rows), first_rows(2));
}

}  // namespace
}  // namespace nearfield::test
