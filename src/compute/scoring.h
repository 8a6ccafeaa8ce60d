// The *direct score*, which defines "exact" on every back end.
//
// A back end sums products (or squared differences) in float32. Where that may have overflowed or
// underflowed, it calls wide_merit instead, so rows of 1e-30 and of 1e30 are scored like any other.
//
// A cosine that is within the sum's rounding error of 1 is computed again, from the *chord*: the
// distance between the two unit vectors. Its error vanishes as they meet, so a duplicate of the
// query scores exactly 1.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "base/half.h"
#include "base/portable.h"
#include "compute/ranking.h"
#include "nearfield/types.h"

namespace nearfield::compute {

/// Lengths between these two can be squared and multiplied in float32 with room to spare.
inline constexpr float kShortestNorm = 0x1p-50F;
inline constexpr float kLongestNorm = 0x1p50F;

/// Whether a float32 sum for a row of length `norm` can be used. Under cosine the query has unit
/// length.
NEARFIELD_PORTABLE bool sum_is_sound(Metric metric, float sum, float norm) {
  if (metric == Metric::kCosine) {
    return norm >= kShortestNorm && norm <= kLongestNorm;
  }
  if (metric == Metric::kEuclidean) {
    return sum >= kShortestNorm * kShortestNorm && sum < kInfinity;
  }
  return fabsf(sum) < kInfinity;
}

NEARFIELD_PORTABLE float clamp_cosine(float cosine) {
  if (cosine > 1.0F) {
    return 1.0F;
  }
  return cosine < -1.0F ? -1.0F : cosine;
}

/// The merit for a sum that passed sum_is_sound.
NEARFIELD_PORTABLE float merit_from_sum(Metric metric, float sum, float norm) {
  if (metric == Metric::kCosine) {
    return clamp_cosine(sum / norm);
  }
  return metric == Metric::kEuclidean ? -sqrtf(sum) : sum;
}

/// From this cosine up, merit_from_sum cannot tell a row from a duplicate of the query.
NEARFIELD_PORTABLE float least_near_cosine(std::uint32_t dim) {
  return 1.0F - (static_cast<float>(dim) + 64.0F) * 0x1p-24F;
}

/// The cosine for a squared chord. Rounding to f16 rotates a row by up to 2^-11 radians, so a query
/// within that angle counts as its duplicate.
template <class Element>
NEARFIELD_PORTABLE float cosine_from_chord(float squared_chord) {
  constexpr float kRounding = std::is_same_v<Element, Half> ? 0x1.1p-22F : 0.0F;
  return squared_chord <= kRounding ? 1.0F : 1.0F - 0.5F * squared_chord;
}

/// The merit, computed in float64. NaN for a bad row, which only unvalidated adoption lets in; a
/// row whose merit is NaN is never a result.
template <class Element>
NEARFIELD_PORTABLE float wide_merit(Metric metric, const Element* row, const float* query,
                                    std::uint32_t dim) {
  double sum = 0;
  double squares = 0;
  double query_squares = 0;
  for (std::uint32_t i = 0; i < dim; ++i) {
    const double value = to_float(row[i]);
    const double difference = value - query[i];
    sum += metric == Metric::kEuclidean ? difference * difference : value * query[i];
    squares += value * value;
    query_squares += double{query[i]} * query[i];
  }
  if (!(squares < kInfinity)) {
    return NAN;
  }
  if (metric == Metric::kCosine) {
    return clamp_cosine(static_cast<float>(sum / sqrt(squares * query_squares)));
  }
  return static_cast<float>(metric == Metric::kEuclidean ? -sqrt(sum) : sum);
}

}  // namespace nearfield::compute
