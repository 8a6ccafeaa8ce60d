// Scores estimated by a GEMM, and the bounds on their error.
//
// A GEMM (matrix product) is the fastest way to compare many queries with many rows, but it rounds
// its operands, and a distance derived from it suffers cancellation. So its scores only prefilter:
// a row is dropped when its estimate is below a *cut*, which proves that it cannot be in the top k,
// and the rest are scored directly.
//
// With p the product of a row x and the query q scaled to unit length, and e the relative error:
//
//   metric      estimate                       stands for        which is within
//   cosine      p / |x|                        the cosine        e either side
//   dot         p + e|x|                       q.x / |q|         2e|x| below
//   euclidean   p|q| - (1 - e)|x|^2 / 2        q.x - |x|^2 / 2   e|q|^2 / 2 above, that and
//                                                                e|x|^2 below
//
// The last line uses |q||x| <= (|q|^2 + |x|^2) / 2, which leaves one term for each row and one for
// each query, so that an estimate costs a single multiply-add.
//
// The product of codes is exact, so their only error is float32 rounding. Their estimate is the sum
// in code_merit less the target's term, and that term is passed as `query_norm`.
#pragma once

#include <cstdint>

#include "base/portable.h"
#include "compute/scoring.h"
#include "nearfield/types.h"

namespace nearfield::compute {

class Estimator {
 public:
  Estimator() = default;

  /// `operand_error` is the sum of the relative errors with which the product rounds its two
  /// operands. The product is taken of the unit query times `query_scale`.
  Estimator(Metric metric, std::uint32_t dim, float operand_error, float query_scale = 1.0F)
      : metric_(metric),
        // Tensor cores truncate as they add, which loses up to 2^-23 a term. The rest covers the
        // rounding of norms, of the estimate and of the direct score that it is compared with.
        error_(operand_error + (1.25F * static_cast<float>(dim) + 64.0F) * 0x1p-23F),
        unscale_(1.0F / query_scale),
        has_codes_(false) {}

  /// An estimator for codes, whose estimates are `product * row.scale * target.scale +
  /// code_term(row.length)`. Under Hamming, the merit has the same form as under dot.
  [[nodiscard]] static Estimator for_codes(Metric metric) {
    Estimator estimator(metric == Metric::kHamming ? Metric::kDot : metric, 0, 0);
    estimator.has_codes_ = true;
    return estimator;
  }

  [[nodiscard]] NEARFIELD_PORTABLE float code_term(float length) const {
    return metric_ == Metric::kDot ? 0.0F : -0.5F * (1.0F - error_) * length * length;
  }

  /// If true, the estimate is `product * row_term`; else it is `product * query_term + row_term`.
  [[nodiscard]] NEARFIELD_PORTABLE bool scales_by_row() const {
    return metric_ == Metric::kCosine && !has_codes_;
  }

  /// Whether the bounds hold for a row or a query of this length. If not, score it directly.
  [[nodiscard]] NEARFIELD_PORTABLE bool covers_row(float norm) const {
    return has_codes_ ||
           (norm <= kLongestNorm && (metric_ != Metric::kCosine || norm >= kShortestNorm));
  }
  [[nodiscard]] NEARFIELD_PORTABLE bool covers_query(float norm) const {
    return has_codes_ || (norm <= kLongestNorm &&
                          (norm >= kShortestNorm || (metric_ == Metric::kEuclidean && norm == 0)));
  }

  [[nodiscard]] NEARFIELD_PORTABLE float row_term(float norm) const {
    if (metric_ == Metric::kCosine) {
      return unscale_ / norm;
    }
    return metric_ == Metric::kDot ? error_ * norm + kUnderflow
                                   : kUnderflow - 0.5F * (1.0F - error_) * norm * norm;
  }

  [[nodiscard]] NEARFIELD_PORTABLE float query_term(float query_norm) const {
    return metric_ == Metric::kEuclidean ? unscale_ * query_norm : unscale_;
  }

  /// A row whose estimate is below the returned cut has less than `merit`.
  [[nodiscard]] NEARFIELD_PORTABLE float cut_for_merit(float merit, float query_norm) const {
    if (has_codes_) {
      const float sum = metric_ == Metric::kEuclidean
                            ? -0.5F * merit * merit
                            : merit - (metric_ == Metric::kCosine ? 1.0F : 0.0F);
      return cut_for_sum(sum, 0, query_norm);
    }
    if (metric_ == Metric::kCosine) {
      return merit - error_;
    }
    if (metric_ == Metric::kDot) {
      return (merit - kSmallestNormal) / query_norm;
    }
    return 0.5F * ((1.0F - error_) * query_norm * query_norm - (1.0F + 0x1p-20F) * merit * merit);
  }

  /// The most merit that a row with this estimate can have. Not for codes.
  [[nodiscard]] NEARFIELD_PORTABLE float most_merit(float estimate, float query_norm) const {
    if (metric_ == Metric::kCosine) {
      return estimate + error_;
    }
    if (metric_ == Metric::kDot) {
      return estimate * query_norm + kSmallestNormal;
    }
    const float squares = (1.0F - error_) * query_norm * query_norm - 2.0F * estimate;
    return squares > 0 ? -sqrtf((1.0F - 0x1p-19F) * squares) : 0.0F;
  }

  /// A row whose estimate is below the returned cut is worse than the row with this estimate.
  [[nodiscard]] NEARFIELD_PORTABLE float cut_for_estimate(float estimate, float norm,
                                                          float query_norm) const {
    if (has_codes_) {
      return cut_for_sum(estimate + query_norm, metric_ == Metric::kDot ? 0 : norm, query_norm);
    }
    if (metric_ == Metric::kCosine) {
      return estimate - 2.0F * error_;
    }
    if (metric_ == Metric::kDot) {
      return estimate - (2.0F * (error_ * norm + kUnderflow) + kSmallestNormal / query_norm);
    }
    return estimate - (error_ * (norm * norm + query_norm * query_norm) + 2.0F * kUnderflow);
  }

 private:
  /// The cut for codes. code_merit clamps, so all sums beyond a metric's range have the same merit.
  /// NaN stays NaN.
  [[nodiscard]] NEARFIELD_PORTABLE float cut_for_sum(float sum, float length, float term) const {
    const float most = metric_ == Metric::kDot ? 0x1p126F : 0.0F;
    const float rounding = error_ * (fabsf(sum) + fabsf(term) + length * length) +
                           (metric_ == Metric::kCosine ? 0x1p-22F : kSmallestNormal);
    const float cut = (sum > most ? most : sum) - rounding;
    return metric_ == Metric::kCosine && cut <= -2.0F ? -kInfinity : cut - term;
  }

  /// An upper bound on what a GEMM can lose to underflow.
  static constexpr float kUnderflow = 0x1p-100F;
  /// An upper bound on what a direct score can lose to underflow.
  static constexpr float kSmallestNormal = 0x1p-126F;

  Metric metric_;
  float error_;
  float unscale_;
  bool has_codes_;
};

}  // namespace nearfield::compute
