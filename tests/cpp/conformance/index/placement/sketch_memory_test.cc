// When rows get a sketch by default, and how it makes way.
#include <algorithm>
#include <cstddef>
#include <string>

#include "runtime/pressure.h"
#include "support/auto_test.h"

namespace nearfield::test {
namespace {

class SketchMemory : public AutoTest {
 protected:
  void SetUp() override {
    AutoTest::SetUp();
    if (!IsSkipped() && (!device().reads_sketches() || sized(1, 0) == 0)) {
      GTEST_SKIP() << "this device makes no sketches, or is too slow for enough rows";
    }
  }

  static constexpr std::size_t kRows = 16'384;
  static constexpr std::size_t kDim = 64;
  static constexpr std::size_t kRowsBytes = kRows * (kDim + 1) * sizeof(float);

  void leave_free(std::size_t bytes) const {
    compute::Allocator& allocator = gpu().allocator();
    allocator.budget().set_limit(allocator.stats(compute::MemoryKind::kDevice).in_use + bytes);
  }
};
INSTANTIATE_TEST_SUITE_P(, SketchMemory, ::testing::ValuesIn(expected_devices()), DeviceTest::name);

TEST_P(SketchMemory, EnoughRowsGetASketchAsEstimated) {
  const Vectors rows = random().vectors(kRows, kDim);
  const Corpus few(rows.view().slice(0, kRows - 1), {.device = gpu().id()});
  EXPECT_EQ(few.memory().sketch, 0U);
  EXPECT_GT(few.appended(rows.view().slice(0, 1)).memory().sketch, kRows * kDim);
  const CorpusMemory memory = Corpus(rows.view(), {.device = gpu().id()}).memory();
  EXPECT_EQ(memory.device + memory.host, estimate_memory(kRows, kDim).device);
  EXPECT_EQ(memory.device + memory.host - memory.sketch,
            estimate_memory(kRows, kDim, {.sketch = false}).device);
}

TEST_P(SketchMemory, RowsThatOnlyJustFitGetNoneUnlessItIsAskedFor) {
  const Vectors rows = random().vectors(kRows, kDim);
  const MatrixView source = on_device(rows.view());
  leave_free(kRowsBytes + kRowsBytes / 4);
  EXPECT_EQ(Corpus(source, {.device = gpu().id()}).memory().sketch, 0U);
  EXPECT_ERROR(Corpus(source, {.device = gpu().id(), .sketch = true}),
               .code = ErrorCode::kOutOfMemory);
}

TEST_P(SketchMemory, ASketchMakesWayBeforeAnyRowDoes) {
  const Vectors rows = random().vectors(kRows, kDim);
  const Vectors queries = random().vectors(3, kDim);
  for (const std::string& name : {gpu().id(), std::string("auto")}) {
    gpu().allocator().budget().set_limit(compute::kNoLimit);
    const Corpus corpus(rows.view(), {.device = name});
    const Corpus insisting(rows.view(), {.device = gpu().id(), .sketch = true});
    const Neighbors before = corpus.search(queries.view());
    leave_free(0);
    EXPECT_TRUE(runtime::make_room(gpu(), 1));
    while (corpus.memory().sketch > 0) {
      ASSERT_TRUE(runtime::make_room(gpu(), gpu().allocator().available() + 1));
    }
    EXPECT_GT(insisting.memory().sketch, 0U);
    EXPECT_EQ(routing().spilled_bytes, 0U);
    gpu().allocator().budget().set_limit(compute::kNoLimit);
    EXPECT_TRUE(is_part_of(corpus.search(queries.view()), before));
  }
}

TEST_P(SketchMemory, ACorpusGivesUpItsOwnSketchForMoreRows) {
  const Vectors rows = random().vectors(kRows, kDim);
  const MatrixView source = on_device(rows.view());
  const Corpus corpus(source, {.device = gpu().id()});
  ASSERT_GT(corpus.memory().sketch, 0U);
  leave_free(kRowsBytes + kRowsBytes / 8 - corpus.memory().sketch / 2);
  EXPECT_EQ(corpus.appended(source.slice(0, kRows)).size(), 2 * kRows);
  EXPECT_EQ(corpus.memory().sketch, 0U);
}

TEST_P(SketchMemory, ASketchInSeveralBlocksGoesWhenTheLimitFallsBelowWhatIsHeld) {
  const Vectors rows = random().vectors(kRows, kDim);
  const Corpus corpus = Corpus(rows.view(), {.device = gpu().id()}).appended(rows.view());
  const Neighbors before = corpus.search(rows.view().slice(0, 3));
  trim();
  const CorpusMemory held = corpus.memory();
  configure({.memory_limit = held.device + held.host - held.sketch / 2});
  EXPECT_EQ(corpus.memory().sketch, 0U);
  EXPECT_TRUE(is_part_of(corpus.search(rows.view().slice(0, 3)), before));
}

TEST_P(SketchMemory, ASearchOrABuildGetsTheMemoryOfItsOwnSketch) {
  const Vectors rows = random().vectors(4 * kRows, kDim);
  const Hnsw sparse{.m = 2, .ef_construction = 4, .ef_search = 10};
  for (const bool builds : {false, true}) {
    gpu().allocator().budget().set_limit(compute::kNoLimit);
    const Corpus corpus(rows.view(), {.device = gpu().id()});
    trim();
    const MemoryEstimate graph =
        estimate_memory(4 * kRows, kDim, {.index = sparse, .sketch = false});
    const std::size_t held = corpus.memory().device + corpus.memory().host;
    leave_free(builds ? std::max(graph.peak, held) - held : 0);
    EXPECT_EQ((builds ? corpus.with_index(sparse) : corpus)
                  .search(rows.view().slice(5, 1), 1, {.exact = true})
                  .rows(0, 0),
              5);
    EXPECT_TRUE(builds || corpus.memory().sketch == 0);
  }
}

TEST_P(SketchMemory, ARequestThatCannotBeMetDropsNothing) {
  const Corpus corpus(random().vectors(kRows, kDim).view(), {.device = gpu().id()});
  trim();
  leave_free(0);
  EXPECT_FALSE(runtime::make_room(gpu(), kRowsBytes));
  EXPECT_GT(corpus.memory().sketch, 0U);
}

}  // namespace
}  // namespace nearfield::test
