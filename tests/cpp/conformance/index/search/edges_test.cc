// Rare meetings of features, and failures in the middle of a step.
#include <cstddef>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/errors.h"
#include "compute/allocator.h"
#include "support/compression_test.h"

namespace nearfield::test {
namespace {

NEARFIELD_COMPRESSION_SUITE(Edges);

Strings first_ids(std::size_t count) {
  Strings ids;
  for (std::size_t id = 0; id < count; ++id) {
    ids.push_back(std::to_string(id));
  }
  return ids;
}

// Codes are dealt to the partitions anew with each codebook, and their originals as they come.
TEST_P(Edges, AFilterHoldsForOriginalsThatArePartitionedUnlikeTheirCodes) {
  const std::string wanted = R"({"wanted":true})";
  const Vectors rows = random().vectors(32, 4);
  Collection collection({.device = device().id() + "," + device().id(),
                         .quantized = Quantized{.originals = Originals::kDevice}});
  for (std::size_t row = 0; row < rows.rows(); ++row) {
    collection.add({std::to_string(row)}, rows.view().slice(row, 1),
                   {row % 3 == 0 ? wanted : "{}"});
    for (const bool exact : {false, true}) {
      const std::vector<Hits> found = collection.search(rows.view().slice(0, 1), rows.rows(),
                                                        {.where = {wanted}, .exact = exact});
      ASSERT_EQ(found.front().size(), row / 3 + 1);
      for (const Hit& hit : found.front()) {
        ASSERT_EQ(hit.metadata, wanted) << "with " << row + 1 << " records";
      }
    }
  }
}

TEST_P(Edges, UpdatingEveryRecordLeavesFewVectorsAsTheyWere) {
  const Vectors rows = random().vectors(kEnough - 8, 6);
  const Strings ids = first_ids(rows.rows());
  Collection collection(
      {.device = device().id(), .quantized = Quantized{.originals = Originals::kNone}});
  collection.add(ids, rows.view());
  collection.update(ids, Strings(ids.size(), R"({"seen":1})"));
  const auto records = collection.get(ids);
  for (std::size_t row = 0; row < rows.rows(); ++row) {
    const Record& record = records[row].value();
    EXPECT_EQ(record.metadata, R"({"seen":1})");
    EXPECT_TRUE(has_bits(MatrixView::of(record.vector), rows.slice(row, 1)));
  }
}

TEST_P(Edges, APoolOutlivesACallbackThatThrows) {
  const Vectors rows = random().vectors(5, 4);
  Prepared pool = make_corpus(rows).prepare({.batch = 1, .k = 1, .workers = 1});
  const SubmitOptions options{.on_ready = [] { throw std::runtime_error("the caller's own"); }};
  for (const std::size_t row : {2U, 3U}) {
    const Neighbors found = pool.submit(rows.view().slice(row, 1), options).get();
    EXPECT_EQ(static_cast<std::size_t>(found.rows(0, 0)), row);
  }
}

TEST_P(Edges, MatchesComeToTheHost) {
  const Vectors rows = random().vectors(5, 4);
  const Matches matches =
      make_corpus(rows).within(on_device(rows.view().slice(3, 1)), -2.0F).to_host();
  EXPECT_EQ(matches.offsets(1, 0), 5);
  EXPECT_EQ(matches.rows(0, 0), 3);
}

/// Its fences are passed at once, until it is told to fail them.
struct FencelessSource final : compute::MemorySource {
  compute::Allocation acquire(std::size_t size, compute::MemoryKind memory_kind) override {
    return {.handle = this, .size = size, .memory_kind = memory_kind};
  }
  void release(const compute::Allocation& /*allocation*/) noexcept override {}
  [[nodiscard]] bool is_asynchronous() const noexcept override { return true; }
  compute::EventPtr fence() override {
    if (fails) {
      fail(ErrorCode::kDeviceError, "there is no fence");
    }
    return nullptr;
  }

  bool fails = false;
};

TEST(FailedFences, LoseNoPooledMemory) {
  FencelessSource source;
  compute::Allocator allocator(source);
  // The second request fences the first buffer, and its own then waits for a fence.
  static_cast<void>(allocator.allocate(256));
  static_cast<void>(allocator.allocate(256));
  source.fails = true;
  EXPECT_ERROR(allocator.allocate(256), .code = ErrorCode::kDeviceError);
  allocator.trim();
  EXPECT_EQ(allocator.budget().held(), 0U);
}

}  // namespace
}  // namespace nearfield::test
