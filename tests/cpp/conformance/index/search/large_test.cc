// Shapes past 32-bit offsets. They take about 10 GB of memory.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/calibration.h"
#include "support/device_test.h"
#include "support/operation.h"

namespace nearfield::test {
namespace {

class Large : public DeviceTest {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    if (uses_small_shapes(GetParam())) {
      GTEST_SKIP() << "this run has small shapes only";
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, Large, ::testing::ValuesIn(expected_devices()), DeviceTest::name);

TEST_P(Large, AMatchPastTwoToThe32ElementsIsFound) {
  constexpr std::size_t kRows = 5'700'000;
  constexpr std::size_t kWideDim = 768;
  constexpr std::size_t kBatchRows = 10'000;
  const Format format{Metric::kEuclidean, Storage::kF16};
  const Vectors queries = as_stored(random().vectors(6, kWideDim), format);
  const MatrixView filler = upload(device(), random().vectors(kBatchRows, kWideDim), {DType::kF16});

  std::size_t given = 0;
  const auto next = [&]() -> std::optional<MatrixView> {
    if (given == kRows) {
      return std::nullopt;
    }
    const std::size_t filler_left = kRows - queries.rows() - given;
    MatrixView rows =
        filler_left > 0 ? filler.slice(0, std::min(kBatchRows, filler_left)) : queries.view();
    given += rows.rows;
    return rows;
  };
  const Corpus corpus = Corpus::from_batches(next, options_for(format));
  ASSERT_EQ(corpus.size(), kRows);

  const RowNumbers planted{kRows - 6, kRows - 5, kRows - 4, kRows - 3, kRows - 2, kRows - 1};
  EXPECT_TRUE(has_bits(corpus.gather(MatrixView::of(planted)).view(), queries));
  EXPECT_EQ(to_vector(search(corpus, queries.view().slice(5, 1), 1).rows), RowNumbers{kRows - 1});
  const Neighbors found = search(corpus, queries.view(), 1);
  EXPECT_EQ(to_vector(found.rows), planted);
  EXPECT_EQ(to_vector(found.scores), std::vector(6, 0.0F));
}

TEST_P(Large, TopkReadsAMatrixPastFourGibibytes) {
  constexpr std::size_t kSize = 1'100'000'000;
  if (kSize * sizeof(float) > device().largest_allocation()) {
    GTEST_SKIP() << "no matrix on this device can be so large";
  }
  const compute::Buffer matrix = device().allocator().allocate(kSize * sizeof(float));
  const MatrixView one = upload(device(), Vectors{{1}});
  Operation operation(device());
  operation.queue().fill(matrix, 0);
  operation.queue().copy(matrix.from((kSize - 1) * sizeof(float)), buffer_of(one));
  operation.finish();

  const auto best_two = [&](std::size_t rows) {
    const auto view = MatrixView::of(matrix.address<float>(), rows, kSize / rows, one.location);
    return to_vector(topk(view, 2).rows);
  };
  EXPECT_EQ(best_two(1), (RowNumbers{kSize - 1, 0}));
  EXPECT_EQ(best_two(2), (RowNumbers{0, 1, kSize / 2 - 1, 0}));
}

TEST_P(Large, ALongScanCorrectsTheRateByWhichStepsAreSized) {
  const Vectors rows = random().vectors(16'384, 256);
  const Corpus corpus = make_corpus(rows);
  runtime::note_scan(device(), Storage::kF32, 1e18, 1);
  const double overrated = runtime::scan_rate(device(), Storage::kF32);
  EXPECT_EQ(to_vector(corpus.search(rows.view().slice(0, 1'024), 1).rows), first_rows(1'024));
  EXPECT_NEAR(runtime::scan_rate(device(), Storage::kF32) / overrated, 0.5, 0.01);
  for (int scan = 0; scan < 40; ++scan) {
    runtime::note_scan(device(), Storage::kF32, device().speeds().product_terms_for(Storage::kF32),
                       1);
  }
}

}  // namespace
}  // namespace nearfield::test
