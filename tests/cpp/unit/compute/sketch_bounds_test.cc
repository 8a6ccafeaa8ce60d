// Attacks the bounds of compute/sketch.h with rows and queries whose rounding errors line up.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "compute/sketch.h"
#include "support/vectors.h"

namespace nearfield::test {
namespace {

using compute::Precision;
using Values = std::vector<float>;

/// One row's sketch, and its integers at each precision.
struct Sketched {
  Sketched(Metric metric, const Values& row, const Values& centre)
      : dim(static_cast<std::uint32_t>(row.size())),
        norm(metric == Metric::kCosine ? static_cast<float>(length(row)) : 1) {
    Values residual(dim);
    float largest = 0;
    for (std::uint32_t i = 0; i < dim; ++i) {
      residual[i] = compute::SketchRounder::residual(row[i], norm, centre[i]);
      largest = std::max(largest, std::abs(residual[i]));
    }
    auto rounder = compute::SketchRounder::for_row(largest, norm, dim);
    for (const float value : residual) {
      bits.push_back(static_cast<std::int32_t>(rounder.round(value)));
    }
    factors = rounder.factors(dim);
  }

  [[nodiscard]] compute::SketchRow at(Precision precision) const {
    return factors.at(precision, compute::SketchFactors::error_unit(dim));
  }
  /// The row as its sketch has it.
  [[nodiscard]] Values decoded(Precision precision, const Values& centre) const {
    Values row(dim);
    for (std::uint32_t i = 0; i < dim; ++i) {
      const int integer = precision == Precision::kFine ? bits[i] - 128 : (bits[i] & 0xF0) - 120;
      row[i] = norm * (centre[i] + static_cast<float>(integer) * at(precision).scale);
    }
    return row;
  }

  std::uint32_t dim;
  float norm;
  std::vector<std::int32_t> bits;
  compute::SketchFactors factors{};
};

/// The direct merit, as a back end that adds in order computes it.
float direct_merit(Metric metric, const Values& row, const Values& query) {
  float sum = 0;
  for (std::size_t i = 0; i < row.size(); ++i) {
    const float difference = row[i] - query[i];
    sum += metric == Metric::kEuclidean ? difference * difference : row[i] * query[i];
  }
  const auto norm = static_cast<float>(length(row));
  return compute::sum_is_sound(metric, sum, norm)
             ? compute::merit_from_sum(metric, sum, norm)
             : compute::wide_merit(metric, row.data(), query.data(),
                                   static_cast<std::uint32_t>(row.size()));
}

/// Checks both bounds at both precisions. Returns the width of the fine ones below the merit.
float expect_bounds_hold(Metric metric, const Values& row, Values query, const Values& centre) {
  const Sketched sketched(metric, row, centre);
  const double query_length = metric == Metric::kCosine ? length(query) : 1;
  if (query_length == 0 || !std::isfinite(length(query))) {
    return 0;
  }
  float largest = 0;
  for (std::uint32_t i = 0; i < sketched.dim; ++i) {
    query[i] = static_cast<float>(query[i] / query_length);
    largest =
        std::max(largest, std::abs(compute::TargetRounder::residual(metric, query[i], centre[i])));
  }
  auto rounder = compute::TargetRounder::for_query(largest, sketched.dim);
  std::int32_t high = 0;
  std::int32_t low = 0;
  for (std::uint32_t i = 0; i < sketched.dim; ++i) {
    const std::int8_t integer = rounder.round(metric, query[i], centre[i]);
    high += integer * (sketched.bits[i] >> 4);
    low += integer * (sketched.bits[i] & 0xF);
  }
  const compute::SketchTarget target = rounder.target(metric, sketched.dim);
  const float merit = direct_merit(metric, row, query);
  float least = 0;
  for (const Precision precision : {Precision::kCoarse, Precision::kFine}) {
    const std::int32_t product = precision == Precision::kFine ? target.fine_product(high, low)
                                                               : target.coarse_product(high);
    least = target.least_merit(product, sketched.at(precision));
    EXPECT_TRUE(target.cut(merit).passes(metric, product, sketched.at(precision))) << merit;
    EXPECT_FALSE(least > merit) << least << " is above " << merit;
  }
  return merit - least;
}

Values values_of(const Vectors& one) { return {one[0].begin(), one[0].end()}; }

/// `from + share * (to - from)`.
Values between(const Values& from, const Values& to, float share) {
  Values values(from.size());
  for (std::size_t i = 0; i < from.size(); ++i) {
    values[i] = from[i] + share * (to[i] - from[i]);
  }
  return values;
}

/// Every element is all but half-way between two steps.
Values worst_to_round(Random& random, std::size_t dim) {
  Values values = values_of(random.integers(1, dim, -127, 126).shifted(0.4999F));
  values[0] = 127;
  return values;
}

// NOLINTNEXTLINE(readability-function-cognitive-complexity): a loop for each thing that varies.
TEST(SketchBounds, HoldWhereTheErrorsLineUpAtAnyMagnitude) {
  Random random(7);
  const std::vector<float> sizes{1e-38F, 1e-30F, 1e-17F, 1e-3F, 1, 1, 1, 300, 1e12F, 1e15F, 1e30F};
  const auto any_size = [&] { return sizes[random.below(sizes.size())]; };
  for (std::size_t trial = 0; trial < 3'000 && !HasFailure(); ++trial) {
    SCOPED_TRACE(trial);
    const Metric metric = kMetrics[trial % 3];
    const std::size_t dim = 1 + random.below(trial % 100 == 0 ? 4'000 : 40);
    const Values zeros(dim);
    const float size = any_size();
    const auto draw = [&](float scale) {
      return between(
          zeros,
          random.below(2) == 0 ? worst_to_round(random, dim) : values_of(random.vectors(1, dim)),
          scale);
    };
    const Values row = draw(size);
    if (length(row) == 0) {
      continue;
    }
    const Values unit = between(zeros, row, static_cast<float>(1 / length(row)));
    const Values near = between(metric == Metric::kCosine ? unit : row, zeros, 1e-4F);
    for (const Values& centre :
         {zeros, near, draw(metric == Metric::kCosine ? 0.01F : any_size())}) {
      if (!std::isfinite(length(centre))) {
        continue;
      }
      const Sketched sketched(metric, row, centre);
      for (const Values& query : {row, centre, draw(size), draw(any_size())}) {
        expect_bounds_hold(metric, row, query, centre);
      }
      // The triangle inequality is tight on the line through the row and its decoding, and
      // Cauchy-Schwarz along their difference.
      for (const Precision precision : {Precision::kCoarse, Precision::kFine}) {
        const Values decoded = sketched.decoded(precision, centre);
        for (const float share : {-3e4F, -50.0F, -1.0F, 0.5F, 1.0F, 2.0F, 50.0F, 3e4F}) {
          Values query = between(row, decoded, share);
          for (std::size_t i = 0; i < dim && metric == Metric::kDot; ++i) {
            query[i] -= row[i];
          }
          expect_bounds_hold(metric, row, query, centre);
        }
      }
    }
  }
}

TEST(SketchBounds, AreAFewPercentOfTheLengthsOnOrdinaryRows) {
  Random random(8);
  for (const Metric metric : kMetrics) {
    const Values row = values_of(normalized(random.vectors(1, 384)));
    const Values query = values_of(normalized(random.vectors(1, 384)));
    const float width = expect_bounds_hold(metric, row, query, Values(384));
    EXPECT_GT(width, 0.005F);
    EXPECT_LT(width, 0.03F);
  }
}

}  // namespace
}  // namespace nearfield::test
