// What nearfield says about its memory, against what its allocator has handed out.
#include <array>
#include <cstddef>
#include <vector>

#include "runtime/registry.h"
#include "support/device_test.h"

namespace nearfield::test {
namespace {

NEARFIELD_DEVICE_SUITE(MemoryUse);

using compute::MemoryKind;

/// Counts from a state in which nothing is kept for reuse.
class Meter {
 public:
  explicit Meter(compute::Device& device, MemoryKind memory_kind = MemoryKind::kDevice)
      : allocator_(device.allocator()), memory_kind_(memory_kind) {
    trim();
    allocator_.reset_peak();
    start_ = allocator_.stats(memory_kind_).in_use;
  }

  /// With the scratch that is kept for later calls.
  [[nodiscard]] std::size_t in_use() const {
    return allocator_.stats(memory_kind_).in_use - start_;
  }
  [[nodiscard]] std::size_t peak() const { return allocator_.stats(memory_kind_).peak - start_; }
  /// By objects that are alive.
  [[nodiscard]] std::size_t held() const {
    trim();
    return in_use();
  }

 private:
  compute::Allocator& allocator_;
  MemoryKind memory_kind_;
  std::size_t start_ = 0;
};

std::size_t allocated(const Corpus& corpus) {
  return corpus.memory().device + corpus.memory().host;
}

TEST_P(MemoryUse, MemoryAndItsEstimateAreWhatIsReallyAllocated) {
  for (const std::size_t count : sizes({0, 1, 1'000, 150'000}, {0, 1, 1'000})) {
    for (const Storage storage : kStorages) {
      SCOPED_TRACE(::testing::Message() << count << " rows of " << to_string(storage));
      const Vectors rows(count, 67, 1);
      const MemoryEstimate estimate = estimate_memory(count, 67, {.storage = storage});
      const Meter meter(device());
      const Corpus corpus = make_corpus(rows, {.storage = storage});
      EXPECT_EQ(meter.held(), allocated(corpus));
      EXPECT_EQ(is_gpu() ? corpus.memory().host : corpus.memory().device, 0U);
      EXPECT_EQ(corpus.memory().adopted, 0U);
      // The estimate knows no device, so not one whose allocations are smaller than any real one's.
      if (2 * estimate.device > device().largest_allocation()) {
        continue;
      }
      EXPECT_EQ(estimate.device, allocated(corpus));
      EXPECT_EQ(estimate.host, 0U);
      EXPECT_GE(estimate.peak, meter.peak());
      // Other devices read rows where the host has them, so the estimate's scratch goes unused.
      if (is_gpu() && !device().has_unified_memory()) {
        EXPECT_LE(estimate.peak, meter.peak() + meter.peak() / 4 + (1U << 20));
      }
    }
  }
}

TEST_P(MemoryUse, AGraphIsCountedAndEstimated) {
  // On the CPU, the threads' fixed scratch would outweigh a small graph.
  const Vectors rows = random().vectors(is_gpu() ? sized(8'000, 100) : 8'000, 8);
  const Hnsw settings{.m = 8, .ef_construction = 16};
  const MemoryEstimate estimate = estimate_memory(rows.rows(), rows.dim(), {.index = settings});
  CorpusOptions options = options_for({});
  options.index = settings;
  const Meter meter(device());
  const Corpus corpus(rows.view(), options);
  EXPECT_EQ(meter.held(), allocated(corpus));
  EXPECT_GT(allocated(corpus), rows.rows() * (rows.dim() + 2 * settings.m) * sizeof(float));
  EXPECT_NEAR(static_cast<double>(estimate.device) / static_cast<double>(allocated(corpus)), 1,
              0.05);
  EXPECT_GE(estimate.peak, meter.peak());
}

TEST_P(MemoryUse, AppendingUsesRoomThatMemoryCallsUnused) {
  const Vectors rows(300, 16, 1);
  const Meter meter(device());
  Corpus corpus = make_corpus(rows).appended(rows.view().slice(0, 1));
  const CorpusMemory before = corpus.memory();
  EXPECT_EQ(meter.held(), allocated(corpus));
  corpus = corpus.appended(rows.view().slice(0, 2));
  EXPECT_EQ(meter.held(), allocated(corpus));
  EXPECT_EQ(before.unused - corpus.memory().unused, 2 * (16 + 1) * sizeof(float));
}

TEST_P(MemoryUse, AdoptionAllocatesNoCopyOfTheRows) {
  const std::array arrays{upload(device(), Vectors(500, 64, 1))};
  const Meter meter(runtime::device_at(device().location()));
  const Corpus corpus = Corpus::adopt(arrays);
  EXPECT_EQ(corpus.memory().adopted, sizeof(float) * 500 * 64);
  EXPECT_EQ(meter.held(), allocated(corpus));
  EXPECT_LT(allocated(corpus), corpus.memory().adopted / 10);
}

TEST_P(MemoryUse, ASearcherReportsItsWorkspace) {
  const Corpus corpus = make_corpus(random().vectors(sized(9'000, 300), 8));
  const Meter own(device());
  const Meter staging(device(), MemoryKind::kStaging);
  Searcher searcher = corpus.searcher();
  searcher.search(random().vectors(batch(), 8).view());
  const SearcherMemory memory = searcher.memory();
  EXPECT_EQ(memory.device + memory.host, own.held() + staging.held());
  EXPECT_EQ(memory.device, is_gpu() ? own.held() : 0);
}

TEST_P(MemoryUse, AHundredTinyCorporaShareTheirScratch) {
  const Vectors rows = random().vectors(10, 8);
  const Meter own(device());
  const Meter staging(device(), MemoryKind::kStaging);
  std::vector<Corpus> corpora;
  std::size_t after_one = 0;
  for (std::size_t index = 0; index < 100; ++index) {
    corpora.push_back(make_corpus(rows));
    ASSERT_EQ(corpora.back().search(rows.view().slice(3, 1), 1).rows(0, 0), 3);
    after_one = index == 0 ? own.in_use() + staging.in_use() : after_one;
  }
  EXPECT_LT(own.in_use() + staging.in_use() - after_one, 100U * 4'096);
}

TEST_P(MemoryUse, ABatchNeverHoldsItsScoreMatrix) {
  const std::size_t count = sized(200'000, 2'000);
  const Corpus corpus = make_corpus(random().vectors(count, 4));
  const Vectors queries = random().vectors(sized(1'000, 5), 4);
  const Meter meter(device());
  EXPECT_EQ(corpus.search(queries.view()).counts(0, 0), 10);
  EXPECT_LT(meter.peak(), count * queries.rows() * sizeof(float) / 4 + (4U << 20));
}

TEST_P(MemoryUse, EverythingIsGivenBackEvenAfterErrors) {
  const Meter own(device());
  const Meter staging(device(), MemoryKind::kStaging);
  {
    const Vectors rows = random().vectors(40, 8);
    const Corpus corpus = make_corpus(rows).appended(on_device(rows.view()));
    const Neighbors found = corpus.search(on_device(rows.view().slice(0, 6)), 3);
    corpus.row_set().add(found.rows.view());
    EXPECT_ERROR(corpus.appended(Vectors(9, 8).view()), .row = 0);
    EXPECT_GT(own.held(), 0U);
  }
  EXPECT_EQ(own.held(), 0U);
  EXPECT_EQ(staging.held(), 0U);
}

}  // namespace
}  // namespace nearfield::test
