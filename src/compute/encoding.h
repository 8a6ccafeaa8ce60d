// How a row is checked and stored, shared by every back end so that all store the same bits.
#pragma once

#include <cmath>
#include <cstdint>

#include "base/half.h"
#include "base/portable.h"
#include "compute/ranking.h"
#include "nearfield/types.h"

namespace nearfield::compute {

enum class Fault : std::uint8_t {
  kNone,
  kNotFinite,
  kZero,
  kTooLarge,
  kTooLargeToCompress,
  kTooSmall
};

/// Rows whose values are all below this have finite squared distances from each other.
inline constexpr float kLargestCompressed = 0x1p48F;
/// Those rows also have finite squared distances from any query that is shorter than this.
inline constexpr float kLongestCodeQuery = 0x1p63F;
/// Below this, a Half is subnormal and loses precision.
inline constexpr float kSmallestNormalHalf = 0x1p-14F;

/// A bad row's number and its Fault, packed so that the minimum is the first bad row's.
using FaultWord = std::uint64_t;
inline constexpr FaultWord kNoFault = ~FaultWord{0};

NEARFIELD_PORTABLE FaultWord fault_word(std::uint64_t row, Fault fault) {
  return row << 8 | static_cast<std::uint8_t>(fault);
}
NEARFIELD_PORTABLE std::uint64_t faulty_row(FaultWord word) { return word >> 8; }
NEARFIELD_PORTABLE Fault fault_of(FaultWord word) { return static_cast<Fault>(word & 0xFFU); }

struct Encoding {
  Storage storage = Storage::kF32;
  bool normalize = false;    ///< Scale to unit length before rounding.
  bool reject_zero = false;  ///< Reject a row of zeros.
  /// Reject a nonzero row whose values are all below kSmallestNormalHalf.
  bool reject_tiny = false;
  float code_limit = kInfinity;  ///< Values from this on are too large to compress.

  /// Validates a row of float32 values, given their float64 sum of squares and their largest
  /// magnitude.
  [[nodiscard]] NEARFIELD_PORTABLE Fault check(double squares, float largest) const {
    if (!(squares < kInfinity)) {
      return Fault::kNotFinite;
    }
    if (reject_zero && squares == 0) {
      return Fault::kZero;
    }
    if (reject_tiny && largest > 0 && largest < kSmallestNormalHalf) {
      return Fault::kTooSmall;
    }
    if (largest >= code_limit) {
      return Fault::kTooLargeToCompress;
    }
    const bool overflows = storage == Storage::kF16 && !normalize && largest >= kHalfOverflow;
    return overflows ? Fault::kTooLarge : Fault::kNone;
  }

  /// Each value is stored as float(value * scale), rounded again for kF16.
  [[nodiscard]] NEARFIELD_PORTABLE double scale(double squares) const {
    return normalize && squares > 0 ? 1.0 / sqrt(squares) : 1.0;
  }
};

}  // namespace nearfield::compute
