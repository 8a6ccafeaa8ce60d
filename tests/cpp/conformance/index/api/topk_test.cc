// topk, and the device's select operation behind it.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "support/device_test.h"
#include "support/operation.h"

namespace nearfield::test {
namespace {

NEARFIELD_DEVICE_SUITE(Topk);

/// Selection does no arithmetic, so there is one right answer.
Verdict ranks(const Neighbors& found, const Vectors& scores, std::size_t k, bool largest = true) {
  const Neighbors host = found.to_host();
  const float sign = largest ? -1 : 1;
  for (std::size_t row = 0; row < scores.rows(); ++row) {
    std::vector<std::pair<float, std::int64_t>> present;
    const std::span<const float> values = scores[row];
    present.reserve(values.size());
    for (std::size_t column = 0; column < values.size(); ++column) {
      if (sign * values[column] < kInfinity) {
        present.emplace_back(sign * values[column], column);
      }
    }
    const auto count = std::min(std::ssize(present), static_cast<std::ptrdiff_t>(k));
    std::partial_sort(present.begin(), present.begin() + count, present.end());
    present.resize(k, {kInfinity, -1});
    if (host.counts(row, 0) != count || host.status(row, 0) != kOk || host.rows.cols() != k) {
      return ::testing::AssertionFailure() << "row " << row << " has count " << host.counts(row, 0);
    }
    for (std::size_t rank = 0; rank < k; ++rank) {
      const auto [score, column] = present[rank];
      if (host.rows(row, rank) != column || host.scores(row, rank) != sign * score) {
        return ::testing::AssertionFailure()
               << "row " << row << " of " << scores.rows() << " x " << scores.dim() << ", rank "
               << rank << " of " << k << ": column " << host.rows(row, rank) << ", not " << column;
      }
    }
  }
  return ::testing::AssertionSuccess();
}

/// Calls the operation itself, since topk goes to the one device that is found at a location.
Neighbors select(compute::Device& device, const MatrixView& scores, std::size_t k,
                 bool largest = true) {
  Operation operation(device);
  const Neighbors out = guarded_neighbors(device, scores.rows, k);
  operation.queue().select({matrix_of(scores), largest, results_of(out)}, operation.context());
  operation.finish();
  return out;
}

TEST_P(Topk, FindsTheLargestOrSmallestOfEachRow) {
  const Vectors scores = random().vectors(5, sized(3'000, 300));
  for (compute::Device* place : places()) {
    const MatrixView view = upload(*place, scores);
    const Neighbors out = guarded_neighbors(*place, 5, 7);
    EXPECT_EQ(topk(view, 7).rows.location(), place->location());
    EXPECT_TRUE(ranks(topk(view, 7, {.output = Output::kHost}), scores, 7));
    EXPECT_TRUE(ranks(topk(view, 7, {.largest = false, .out = &out}), scores, 7, false));
    EXPECT_TRUE(ranks(out, scores, 7, false));
  }
}

TEST_P(Topk, EveryWidthAndKIsExact) {
  for (const std::size_t width :
       sizes({0, 1, 31, 257, 1'024, 4'097, 70'001, 600'000}, {0, 1, 257, 4'097, 40'001})) {
    const Vectors scores = random().vectors(2, width);
    const MatrixView view = upload(device(), scores);
    for (const std::size_t k : sizes({1, 10, 33, 1'024, 1'025, 5'000}, {1, 33, 1'024, 1'025})) {
      EXPECT_TRUE(ranks(select(device(), view, k), scores, k));
    }
  }
}

TEST_P(Topk, ManyShortRowsAreExact) {
  const Vectors scores = random().vectors(sized(70'000, 70), 9);
  EXPECT_TRUE(ranks(select(device(), upload(device(), scores), 3), scores, 3));
  const Vectors fewer = scores.slice(0, sized(300, 9));
  EXPECT_TRUE(ranks(select(device(), upload(device(), fewer), 1'025), fewer, 1'025));
}

TEST_P(Topk, SortedAndTiedRowsPreferTheLowerColumn) {
  Vectors scores = random().vectors(5, sized(200'000, 3'000));
  std::ranges::sort(scores[0]);
  std::ranges::sort(scores[1], std::greater());
  std::ranges::fill(scores[2], -3.0F);
  scores.set_row(3, random().integers(1, scores.dim(), -2, 2)[0]);
  std::ranges::generate(scores[4], [&] { return random().below(2) == 0 ? 0.0F : -0.0F; });
  const MatrixView view = upload(device(), scores);
  for (const std::size_t k : sizes({10, 1'024, 2'049}, {10, 1'025})) {
    EXPECT_TRUE(ranks(select(device(), view, k), scores, k));
    EXPECT_TRUE(ranks(select(device(), view, k, false), scores, k, false));
  }
}

TEST_P(Topk, LongRowsAreExactWhereverTheirBestScoresLie) {
  Vectors scores = random().vectors(6, sized(5'000'003, 400'003));
  std::ranges::sort(scores[0].last(10'000));
  std::ranges::fill(scores[1], 2.0F);
  std::ranges::fill(scores[2].subspan(40'000, 2'000), 50.0F);
  std::ranges::fill(scores[3].first(scores.dim() - 4), NAN);
  std::ranges::fill(scores[4], -kInfinity);
  scores[5].front() = scores[5].back() = kInfinity;
  const MatrixView view = upload(device(), scores);
  for (const std::size_t k : sizes({1, 10, 100, 1'024}, {1, 10})) {
    EXPECT_TRUE(ranks(select(device(), view, k), scores, k));
    EXPECT_TRUE(ranks(select(device(), view.slice(1, 1), k, false), scores.slice(1, 1), k, false));
  }
}

TEST_P(Topk, NanAndTheWorstInfinityAreAbsent) {
  const Vectors scores{{NAN, 1e-45F, -kInfinity, kInfinity, -NAN, -3.4e38F},
                       {NAN, NAN, NAN, NAN, NAN, NAN}};
  const MatrixView view = upload(device(), scores);
  EXPECT_EQ(to_vector(topk(view.slice(0, 1), 4).rows), (RowNumbers{3, 1, 5, -1}));
  for (const std::size_t k : {6, 1'025}) {
    EXPECT_TRUE(ranks(topk(view, k), scores, k));
    EXPECT_TRUE(ranks(topk(view, k, {.largest = false}), scores, k, false));
  }
}

TEST_P(Topk, ReadsAnyStridesInPlace) {
  const Vectors values = random().vectors(3, sized(20'001, 301));
  for (const std::size_t k : {5, 1'025}) {
    EXPECT_TRUE(ranks(topk(upload(device(), values, {.gap = 2, .offset = 1}), k), values, k));
    for (const MatrixView& view : strided_views(values.view())) {
      EXPECT_TRUE(ranks(topk(on_device(view), k), Vectors(view), k));
    }
  }
}

TEST_P(Topk, RefusesOtherTypesAndAZeroK) {
  const Vectors scores(2, 3);
  EXPECT_ERROR(topk(upload(device(), scores, {.dtype = DType::kF64}), 1), .says = {"float32"});
  EXPECT_ERROR(topk(upload(device(), scores), 0), .says = {"k is 0"});
}

}  // namespace
}  // namespace nearfield::test
