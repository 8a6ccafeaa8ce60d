// Sketches: short copies of f32 and f16 rows, with which a search reads less. Shared by every back
// end. docs/internals/sketches.md proves the bounds.
//
// A row (of unit length, under cosine) less the table's centre is its *residual*. A sketch rounds
// each element of that to 8 bits, and keeps their high and low nibbles in two *planes*. The high
// plane alone is the *coarse* sketch, and both together are the *fine* one. A query is rounded to
// int8, as a *target*. The integer product of the two gives an estimate of the score. The lengths
// of both rounding errors are known, so it also gives bounds that cannot fail.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "base/portable.h"
#include "compute/scoring.h"
#include "nearfield/types.h"

namespace nearfield::compute {

enum class Precision : std::uint8_t { kCoarse, kFine, kDirect };

/// The bytes of a row in each plane. Byte i has the elements i and i + plane_bytes: see
/// SketchRounder.
NEARFIELD_PORTABLE constexpr std::uint32_t plane_bytes(std::uint32_t dim) {
  return round_up(dim, 32) / 2;
}

/// The relative error of a direct score, and of the few operations that make a bound.
NEARFIELD_PORTABLE float sketch_slack(std::uint32_t dim) {
  return (1.25F * static_cast<float>(dim) + 64.0F) * 0x1p-23F;
}

/// Below this, the square of a scale could underflow.
inline constexpr float kLeastSketchScale = 0x1p-60F;

/// A row's terms at one precision. The *decoded* residual is `scale` times the row's integers.
struct SketchRow {
  float scale;    ///< NaN for a row that is too long or short to be bounded.
  float error;    ///< At least the distance between the residual and the decoded one.
  float squares;  ///< The decoded residual's squared length.
};

/// What a sketch keeps of a row besides its planes.
struct SketchFactors {
  /// The scale's high 16 bits, which are all it has; then a byte for each precision's error.
  std::uint32_t packed;
  float coarse_squares;
  float fine_squares;

  /// The unit of a fine error, in steps of the scale; a coarse one has 16 times that. An element
  /// is off by at most 0.5 steps, or 8.5, which makes 235 units, or 250.
  [[nodiscard]] NEARFIELD_PORTABLE static float error_unit(std::uint32_t dim) {
    return sqrtf(static_cast<float>(dim)) / 470;
  }

  [[nodiscard]] NEARFIELD_PORTABLE SketchRow at(Precision precision, float unit) const {
    const auto scale = bits_as<float>(packed & 0xFFFF'0000U);
    const bool is_fine = precision != Precision::kCoarse;
    const auto units = static_cast<float>(is_fine ? packed & 0xFFU : packed >> 4 & 0xFF0U);
    return {scale, units * unit * scale, is_fine ? fine_squares : coarse_squares};
  }
};

/// Where the parts of a block's sketch are in its memory, which starts with the centre: a float for
/// each element, padded with zeros.
struct SketchLayout {
  SketchLayout(std::uint32_t dim, std::size_t capacity)
      : high(round_up(2 * std::size_t{plane_bytes(dim)} * sizeof(float), kAlignment)),
        low(high + round_up(capacity * plane_bytes(dim), kAlignment)),
        factors(2 * low - high),
        bytes(factors + capacity * sizeof(SketchFactors)) {}

  static constexpr std::size_t kAlignment = 128;

  std::size_t high;
  std::size_t low;
  std::size_t factors;
  std::size_t bytes;
};

/// Rounds one row's residual. Several threads may each round a part, and add up their sums.
struct SketchRounder {
  /// A row's element less the centre's. `norm` is the row's length under cosine, and else 1.
  [[nodiscard]] NEARFIELD_PORTABLE static float residual(float value, float norm, float centre) {
    return value / norm - centre;
  }

  /// `largest` is the greatest magnitude in the residual.
  [[nodiscard]] NEARFIELD_PORTABLE static SketchRounder for_row(float largest, float norm,
                                                                std::uint32_t dim) {
    const bool is_bounded = largest * sqrtf(static_cast<float>(dim)) <= kLongestNorm &&
                            norm >= kShortestNorm && norm <= kLongestNorm;
    const auto exact = bits_as<std::uint32_t>(fmaxf(largest / 127, kLeastSketchScale));
    return {is_bounded ? bits_as<float>((exact + 0xFFFFU) & 0xFFFF'0000U) : NAN};
  }

  /// An element's 8 bits. They stand for the integer `bits - 128`, and their high nibble alone for
  /// `16 * nibble - 120`. Padding has the bits 128, and is in no sum.
  [[nodiscard]] NEARFIELD_PORTABLE std::uint32_t round(float residual) {
    const float steps = scale > 0 ? residual / scale : 0.0F;
    const auto fine = static_cast<std::int32_t>(rintf(steps));
    const std::int32_t coarse = ((fine + 128) & 0xF0) - 120;
    fine_squares += fine * fine;
    coarse_squares += coarse * coarse;
    fine_error += (steps - static_cast<float>(fine)) * (steps - static_cast<float>(fine));
    coarse_error += (steps - static_cast<float>(coarse)) * (steps - static_cast<float>(coarse));
    return static_cast<std::uint32_t>(fine + 128);
  }

  /// The planes' bytes for the bits of the elements i and i + plane_bytes. The low plane has them
  /// the other way round, so that one bitwise select restores the first.
  [[nodiscard]] NEARFIELD_PORTABLE static std::byte high_byte(std::uint32_t first,
                                                              std::uint32_t second) {
    return static_cast<std::byte>((first & 0xF0U) | second >> 4);
  }
  [[nodiscard]] NEARFIELD_PORTABLE static std::byte low_byte(std::uint32_t first,
                                                             std::uint32_t second) {
    return static_cast<std::byte>((first & 0x0FU) | (second & 0x0FU) << 4);
  }

  [[nodiscard]] NEARFIELD_PORTABLE SketchFactors factors(std::uint32_t dim) const {
    // Rounded up, with half a unit to spare for the rounding of the residual and of these sums.
    const auto units = [&](float squares, float step) {
      const float exact = sqrtf(squares) / (step * SketchFactors::error_unit(dim));
      return static_cast<std::uint32_t>(exact * (1 + sketch_slack(dim) / 2) + 1.5F);
    };
    return {(bits_as<std::uint32_t>(scale) & 0xFFFF'0000U) | units(coarse_error, 16) << 8 |
                units(fine_error, 1),
            static_cast<float>(coarse_squares) * scale * scale,
            static_cast<float>(fine_squares) * scale * scale};
  }

  float scale;
  std::int32_t coarse_squares = 0;
  std::int32_t fine_squares = 0;
  float coarse_error = 0;  ///< These two are squared, and in steps of the scale.
  float fine_error = 0;
};

/// A test that a row passes unless its direct merit is provably below some cut. It takes three
/// multiply-adds. Whatever is NaN passes.
struct alignas(16) SketchCut {
  float per_error;
  float per_term;
  float constant;

  /// The term that a row adds to the test.
  [[nodiscard]] NEARFIELD_PORTABLE static float term(Metric metric, const SketchRow& row) {
    return metric == Metric::kDot ? sqrtf(row.squares)
                                  : 0.5F * (row.error * row.error - kShrink * row.squares);
  }

  /// Negative if the row fails.
  [[nodiscard]] NEARFIELD_PORTABLE float margin(std::int32_t product, float scale, float error,
                                                float term) const {
    return fmaf(static_cast<float>(product), scale,
                fmaf(per_term, term, fmaf(per_error, error, constant)));
  }
  [[nodiscard]] NEARFIELD_PORTABLE bool passes(Metric metric, std::int32_t product,
                                               const SketchRow& row) const {
    return !(margin(product, row.scale, row.error, term(metric, row)) < 0);
  }

  /// Squared lengths are shrunk by this much, to cover the cancellation in a squared distance.
  static constexpr float kShrink = 1 - 0x1p-19F;
};

/// The terms of a target. Its integers, `2 * plane_bytes` of them, are kept apart. They stand for
/// the query less the centre or, under dot, for the query itself.
struct alignas(16) SketchTarget {
  Metric metric;
  float slack;
  float scale;       ///< NaN for a query that is too long to be bounded.
  float error;       ///< At least the length of the rounding error.
  float squares;     ///< The squared length of the integers times the scale.
  std::int32_t sum;  ///< Of the integers.
  float offset;      ///< Under dot, the query's product with the centre.
  float centre_length;

  /// The product with a row's integers, given those with the nibbles of its planes.
  [[nodiscard]] NEARFIELD_PORTABLE std::int32_t coarse_product(std::int32_t high) const {
    return 16 * high - 120 * sum;
  }
  [[nodiscard]] NEARFIELD_PORTABLE std::int32_t fine_product(std::int32_t high,
                                                             std::int32_t low) const {
    return 16 * (high - 8 * sum) + low;
  }

  /// Estimates the dot product or, under the other metrics, minus the squared distance. Infinity
  /// where there is no estimate. Decoding adds the squared error to a distance, on average.
  [[nodiscard]] NEARFIELD_PORTABLE float estimate(std::int32_t product,
                                                  const SketchRow& row) const {
    const float inner = static_cast<float>(product) * row.scale * scale;
    const float value = metric == Metric::kDot
                            ? inner
                            : fmaf(row.error, row.error, fmaf(2, inner, -row.squares) - squares);
    return value < kInfinity ? value : kInfinity;
  }

  /// The standard deviation of an estimate's error, were the rounding errors random. `row_scale` is
  /// that of a row with about this estimate.
  [[nodiscard]] NEARFIELD_PORTABLE float noise(Precision precision, float row_scale, float estimate,
                                               std::uint32_t dim) const {
    constexpr float kDeviationInSteps = 0.2887F;
    const float step = precision == Precision::kCoarse ? 16 * row_scale : row_scale;
    if (metric == Metric::kDot) {
      // The target's error is multiplied by the row's elements, which have about 40 steps.
      const float steps = kDeviationInSteps * step / row_scale;
      return row_scale * sqrtf(steps * steps * squares + 40 * 40 * error * error);
    }
    // A near copy of the query can be rounded the same way, and then their errors cancel.
    const float each = kDeviationInSteps * sqrtf(step * step + scale * scale);
    return fmaf(error, error,
                2 * each * sqrtf(fmaxf(-estimate, 0) + each * each * static_cast<float>(dim)));
  }

  /// The test for rows that may have at least this direct merit.
  [[nodiscard]] NEARFIELD_PORTABLE SketchCut cut(float merit) const {
    if (metric == Metric::kDot) {
      return {length() / scale, (error + slack * length()) / scale,
              (offset + dot_rounding() - merit) / scale};
    }
    const float distance =
        metric == Metric::kCosine ? sqrtf(fmaxf(2 * (1 - merit + slack), 0)) : fmaxf(-merit, 0);
    const float reach = (distance + error) * (1 + slack);
    return {reach / scale, 1 / scale,
            0.5F * (reach * reach - SketchCut::kShrink * squares) / scale};
  }

  /// A direct merit that the row is sure to have, or NaN.
  [[nodiscard]] NEARFIELD_PORTABLE float least_merit(std::int32_t product,
                                                     const SketchRow& row) const {
    const float inner = static_cast<float>(product) * row.scale * scale;
    if (metric == Metric::kDot) {
      return offset + inner -
             (length() * row.error + (error + slack * length()) * sqrtf(row.squares) +
              dot_rounding());
    }
    const float decoded = sqrtf((row.squares + squares) / SketchCut::kShrink - 2 * inner);
    const float distance = (decoded + row.error + error) * (1 + slack);
    return metric == Metric::kCosine ? 1 - 0.5F * distance * distance - slack : -distance;
  }

 private:
  /// At least the query's length, with room for the direct score's rounding.
  [[nodiscard]] NEARFIELD_PORTABLE float length() const {
    return (sqrtf(squares) + error) * (1 + 2 * slack);
  }
  /// What the centre's share of a dot product can lose to rounding and underflow.
  [[nodiscard]] NEARFIELD_PORTABLE float dot_rounding() const {
    return fmaf(2 * slack * length(), centre_length, 0x1p-120F);
  }
};

/// Rounds one query to a target. Several threads may each round a part, and add up their sums.
struct TargetRounder {
  /// What an integer stands for.
  [[nodiscard]] NEARFIELD_PORTABLE static float residual(Metric metric, float value, float centre) {
    return metric == Metric::kDot ? value : value - centre;
  }

  /// `largest` is the greatest magnitude in the residual.
  [[nodiscard]] NEARFIELD_PORTABLE static TargetRounder for_query(float largest,
                                                                  std::uint32_t dim) {
    const bool is_bounded = largest * sqrtf(static_cast<float>(dim)) <= kLongestNorm;
    return {is_bounded ? fmaxf(largest / 127, kLeastSketchScale) : NAN};
  }

  [[nodiscard]] NEARFIELD_PORTABLE std::int8_t round(Metric metric, float value, float centre) {
    const float steps = scale > 0 ? residual(metric, value, centre) / scale : 0.0F;
    const auto integer = static_cast<std::int32_t>(rintf(steps));
    sum += integer;
    squares += integer * integer;
    error += (steps - static_cast<float>(integer)) * (steps - static_cast<float>(integer));
    offset = fmaf(value, centre, offset);
    centre_squares = fmaf(centre, centre, centre_squares);
    return static_cast<std::int8_t>(integer);
  }

  [[nodiscard]] NEARFIELD_PORTABLE SketchTarget target(Metric metric, std::uint32_t dim) const {
    const float slack = sketch_slack(dim);
    // The unit that is added covers the rounding of the residual.
    const float steps = sqrtf(error) * (1 + slack) + SketchFactors::error_unit(dim) / 8;
    const float centre_length = sqrtf(centre_squares) * (1 + slack) + kLeastSketchScale;
    const bool is_bounded = metric != Metric::kDot || centre_length <= kLongestNorm;
    return {.metric = metric,
            .slack = slack,
            .scale = is_bounded ? scale : NAN,
            .error = steps * scale,
            .squares = static_cast<float>(squares) * scale * scale,
            .sum = sum,
            .offset = offset,
            .centre_length = centre_length};
  }

  float scale;
  std::int32_t sum = 0;
  std::int32_t squares = 0;
  float error = 0;  ///< Squared, and in steps of the scale.
  float offset = 0;
  float centre_squares = 0;
};

}  // namespace nearfield::compute
