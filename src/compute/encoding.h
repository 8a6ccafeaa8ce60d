// How a row is checked and stored, shared by every back end so that all store the same bits.
#pragma once

#include <cmath>
#include <cstdint>

#include "base/half.h"
#include "base/portable.h"
#include "compute/ranking.h"
#include "nearfield/types.h"

namespace nearfield::compute {

enum class Defect : std::uint8_t {
  kNone,
  kNotFinite,
  kZero,
  kTooLarge,
  kTooLargeToCompress,
  kTooSmall,
  kNotByte
};

/// Rows whose values are all below this have finite squared distances from each other.
inline constexpr float kLargestCompressed = 0x1p48F;
/// Those rows also have finite squared distances from any query that is shorter than this.
inline constexpr float kLongestCodeQuery = 0x1p63F;
/// Below this, a Half is subnormal and loses precision.
inline constexpr float kSmallestNormalHalf = 0x1p-14F;

/// A bad row's number and its Defect, packed so that the minimum is the first bad row's.
using DefectWord = std::uint64_t;
inline constexpr DefectWord kNoDefect = ~DefectWord{0};

NEARFIELD_PORTABLE DefectWord defect_word(std::uint64_t row, Defect defect) {
  return row << 8 | static_cast<std::uint8_t>(defect);
}
NEARFIELD_PORTABLE std::uint64_t defective_row(DefectWord word) { return word >> 8; }
NEARFIELD_PORTABLE Defect defect_of(DefectWord word) { return static_cast<Defect>(word & 0xFFU); }

struct Encoding {
  Storage storage = Storage::kF32;
  bool normalize = false;    ///< Scale to unit length before rounding.
  bool reject_zero = false;  ///< Reject a row of zeros.
  /// Reject a nonzero row whose values are all below kSmallestNormalHalf.
  bool reject_tiny = false;
  float code_limit = kInfinity;  ///< Values from this on are too large to compress.
  bool wants_bytes = false;      ///< Reject a value that is not a whole number from 0 to 255.

  /// A value's magnitude, as `check` takes it.
  [[nodiscard]] NEARFIELD_PORTABLE float magnitude(float value) const {
    return !wants_bytes || (value >= 0 && value == floorf(value)) ? fabsf(value) : kInfinity;
  }

  /// Validates a row of float32 values, given their float64 sum of squares and their largest
  /// magnitude.
  [[nodiscard]] NEARFIELD_PORTABLE Defect check(double squares, float largest) const {
    if (wants_bytes && largest > 255) {
      return Defect::kNotByte;
    }
    if (!(squares < kInfinity)) {
      return Defect::kNotFinite;
    }
    if (reject_zero && squares == 0) {
      return Defect::kZero;
    }
    if (reject_tiny && largest > 0 && largest < kSmallestNormalHalf) {
      return Defect::kTooSmall;
    }
    if (largest >= code_limit) {
      return Defect::kTooLargeToCompress;
    }
    const bool overflows = storage == Storage::kF16 && !normalize && largest >= kHalfOverflow;
    return overflows ? Defect::kTooLarge : Defect::kNone;
  }

  /// Each value is stored as float(value * scale), rounded again for kF16.
  [[nodiscard]] NEARFIELD_PORTABLE double scale(double squares) const {
    return normalize && squares > 0 ? 1.0 / sqrt(squares) : 1.0;
  }
};

}  // namespace nearfield::compute
