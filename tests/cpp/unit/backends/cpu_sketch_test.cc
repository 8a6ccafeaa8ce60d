// What is particular to the CPU's sketches: its integer kernels, and how a scan backs off.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <random>
#include <vector>

#include "backends/cpu/kernels.h"
#include "backends/cpu/ledger.h"

namespace nearfield::cpu {
namespace {

using compute::Precision;

struct alignas(kCacheLine) Line {
  std::array<std::uint8_t, kCacheLine> bytes;
};

/// Sketched rows about a centre of zeros, and the first row's target. The first three rows have the
/// greatest integers, so their products are the likeliest to overflow.
class CpuSketch : public ::testing::TestWithParam<std::uint32_t> {
 protected:
  static constexpr std::uint32_t kRows = 51;

  CpuSketch() {
    std::mt19937 random(dim_);
    std::uniform_real_distribution<float> uniform(-127, 127);
    std::ranges::generate(rows_, [&] { return uniform(random); });
    std::fill_n(rows_.begin(), 2 * dim_, 127.0F);
    std::fill_n(rows_.begin() + 2 * dim_, dim_, -127.0F);

    const std::vector<float> centre(2 * bytes_);
    std::vector<Line> scratch(kRoundedTogether * centre.size() * sizeof(float) / kCacheLine);
    kernels_.sketch_rows(format_, centre.data(),
                         {.size = kRows,
                          .vectors = reinterpret_cast<const std::byte*>(rows_.data()),
                          .stride = dim_ * sizeof(float)},
                         start_, reinterpret_cast<float*>(scratch.data()));
    for (; batch_.size < kRows; ++batch_.size) {
      batch_.places[batch_.size] = start_.after(batch_.size, bytes_);
      batch_.numbers[batch_.size] = static_cast<std::uint32_t>(batch_.size);
    }
    std::vector<float> query(compute::query_stride(dim_));
    std::copy_n(rows_.begin(), dim_, query.begin());
    query_ = kernels_.round_query(format_, centre.data(), query.data(), values_.data());
  }

  [[nodiscard]] int integer(std::size_t row, std::size_t col, Precision precision) const {
    const auto high = static_cast<int>(high_[row * bytes_ + col % bytes_]);
    const auto low = static_cast<int>(low_[row * bytes_ + col % bytes_]);
    const int bits = col < bytes_ ? (high & 0xF0) | (low & 0x0F) : (high & 0x0F) << 4 | low >> 4;
    return precision == Precision::kFine ? bits - 128 : (bits & 0xF0) - 120;
  }
  [[nodiscard]] compute::SketchRow terms(std::size_t row, Precision precision) const {
    return factors_[row].at(precision, compute::SketchFactors::error_unit(dim_));
  }
  [[nodiscard]] std::int32_t product(std::size_t row, Precision precision) const {
    std::int32_t sum = 0;
    for (std::size_t col = 0; col < dim_; ++col) {
      sum += values_[col] * integer(row, col, precision);
    }
    return sum;
  }

  /// A test that about half of the rows pass.
  [[nodiscard]] Sieve sieve() const { return {&query_, {0, 0, -0.25F}}; }
  [[nodiscard]] std::vector<std::uint32_t> survivors(Precision precision, std::size_t rows) const {
    std::vector<std::uint32_t> passed;
    for (std::uint32_t row = 0; row < rows; ++row) {
      if (sieve().cut.passes(format_.metric, product(row, precision), terms(row, precision))) {
        passed.push_back(row);
      }
    }
    return passed;
  }

  const Kernels& kernels_ = best_kernels();
  std::uint32_t dim_ = GetParam();
  std::size_t bytes_ = compute::plane_bytes(dim_);
  compute::RowFormat format_{.metric = Metric::kDot, .dim = dim_};
  std::vector<float> rows_ = std::vector<float>(std::size_t{kRows} * dim_);
  std::vector<std::byte> high_ = std::vector<std::byte>(kRows * bytes_);
  std::vector<std::byte> low_ = high_;
  std::array<compute::SketchFactors, kRows> factors_{};
  SketchPlace start_{high_.data(), low_.data(), factors_.data()};
  SketchBatch batch_{};
  std::vector<std::int8_t> values_ = std::vector<std::int8_t>(2 * bytes_);
  SketchQuery query_{};
};

TEST_P(CpuSketch, FactorsBoundTheErrorClosely) {
  for (const Precision precision : {Precision::kCoarse, Precision::kFine}) {
    for (std::size_t row = 0; row < kRows; ++row) {
      const compute::SketchRow stored = terms(row, precision);
      double error = 0;
      double squares = 0;
      for (std::size_t col = 0; col < dim_; ++col) {
        const double decoded = double{stored.scale} * integer(row, col, precision);
        error += std::pow(rows_[row * dim_ + col] - decoded, 2);
        squares += decoded * decoded;
      }
      const double step = stored.scale * (precision == Precision::kFine ? 1 : 16);
      EXPECT_GE(stored.error, std::sqrt(error));
      EXPECT_LE(stored.error, std::sqrt(error) + step * std::sqrt(dim_) / 32);
      EXPECT_NEAR(stored.squares, squares, squares * 0x1p-22);
    }
  }
}

TEST_P(CpuSketch, ProductsNeverSaturate) {
  for (const Precision precision : {Precision::kCoarse, Precision::kFine}) {
    std::array<compute::Key, kRows> keys{};
    ASSERT_EQ(kernels_.rank_sketches(query_, precision, batch_, compute::kNoKey, keys.data()),
              kRows);
    for (std::uint32_t row = 0; row < kRows; ++row) {
      EXPECT_EQ(compute::merit_of(keys[row]),
                query_.terms.estimate(product(row, precision), terms(row, precision)));
    }
  }
}

TEST_P(CpuSketch, BatchesAndRunsHaveTheSameSurvivors) {
  constexpr std::size_t kTestedRows = 48;  // A run may pass its last few rows untested.
  for (const Precision precision : {Precision::kCoarse, Precision::kFine}) {
    std::vector<std::uint32_t> passed(kRows);
    passed.resize(kernels_.sift_batch(sieve(), precision, batch_, passed.data()));
    EXPECT_EQ(passed, survivors(precision, kRows));

    passed.resize(kRows);
    passed.resize(
        kernels_.sift_run(sieve(), precision, start_, {.last = kTestedRows}, passed.data()));
    EXPECT_EQ(passed, survivors(precision, kTestedRows));
  }
}

TEST_P(CpuSketch, TilesHaveTheSameSurvivors) {
  std::vector<Line> nibbles(SketchTile::bytes_for(kRows, dim_) / kCacheLine);
  SketchTile tile{};
  tile.nibbles = reinterpret_cast<std::uint8_t*>(nibbles.data());
  kernels_.pack_sketches(format_, batch_, tile);
  std::array<Sieve, SketchTile::kQueries> sieves{};
  sieves.fill(sieve());
  // Two cuts lie just above and just below the greatest product.
  const auto greatest = static_cast<float>(product(0, Precision::kCoarse));
  sieves[1].cut.constant = -greatest * (1 + 0x1p-20F);
  sieves[2].cut.constant = -greatest * (1 - 0x1p-20F);
  std::array<TileSurvivors, SketchTile::kQueries> lists{};
  kernels_.sift_tile(tile, sieves.data(), lists.data());

  const auto listed = [&](std::size_t query) {
    return std::vector(lists[query].positions.begin(),
                       lists[query].positions.begin() + lists[query].size);
  };
  EXPECT_EQ(listed(0), survivors(Precision::kCoarse, kRows));
  EXPECT_EQ(listed(1), std::vector<std::uint32_t>());
  EXPECT_TRUE(std::ranges::includes(listed(2), std::array{0U, 1U}));
  EXPECT_EQ(listed(3), listed(0));
}

// Planes of less than a vector, of whole vectors, and with a part of one left over.
INSTANTIATE_TEST_SUITE_P(Dims, CpuSketch, ::testing::Values(1, 33, 96, 128, 200, 1000, kMaxDim));

/// The time of a scan, against one without a sketch, if these shares of the rows survive each test.
double relative_time(double coarse_share, double fine_share) {
  constexpr Ledger::Costs kCosts{.coarse = 0.25, .fine = 0.5, .refining = 3, .scoring = 4};
  constexpr std::size_t kRows = 100'000;
  Ledger ledger(kCosts, 10);
  double time = 0;
  for (std::size_t done = 0; done < kRows;) {
    const Precision precision = ledger.precision();
    Ledger::Tally tally{.pairs = std::min({ledger.stake(), RowRun::kCapacity, kRows - done})};
    const auto pairs = static_cast<double>(tally.pairs);
    if (precision == Precision::kDirect) {
      time += pairs;
    } else {
      const bool is_coarse = precision == Precision::kCoarse;
      tally.refined = is_coarse ? static_cast<std::size_t>(pairs * coarse_share) : 0;
      tally.scored = static_cast<std::size_t>(pairs * fine_share);
      time += pairs * (is_coarse ? kCosts.coarse + kCosts.refining * coarse_share : kCosts.fine) +
              pairs * kCosts.scoring * fine_share;
    }
    ledger.record(precision, tally);
    done += tally.pairs;
  }
  return time / kRows;
}

TEST(CpuLedger, AScanCostsLittleMoreThanItsBestPrecision) {
  EXPECT_LT(relative_time(0, 0), 0.25 * 1.05);
  EXPECT_LT(relative_time(1, 0), 0.5 * 1.05);
  EXPECT_LT(relative_time(0.2, 0.2), 1.05);
  EXPECT_LT(relative_time(1, 1), 1.05);
}

}  // namespace
}  // namespace nearfield::cpu
