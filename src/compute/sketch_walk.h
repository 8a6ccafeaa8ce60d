// How a walk ranks rows by their sketches, shared by every back end.
#pragma once

#include <cmath>
#include <cstdint>

#include "base/portable.h"

namespace nearfield::compute {

/// How a walk uses a sketch. It ranks rows by their coarse estimates, and moves on to the next
/// precision once the beam is full and *blurred*: its estimates are too close together to be told
/// apart. It also moves on if it ends with a *cramped* beam, out of which noise may have pushed
/// results. At the end it scores the *finalists* directly.
struct SketchWalk {
  /// The beam must span this many times the noise, from a quarter of its length to its end.
  static constexpr float kLeastSpread = 1.5F;
  /// When a walk ends, the middle one of its best k must beat the beam's bound by this many times
  /// the noise.
  static constexpr float kLeastMargin = 3;
  /// Finalists are within this many times the noise of the k-th best estimate.
  static constexpr float kFinalistSpread = 4;
  /// At least this share of the beam are finalists, so that a wider beam misses ever fewer results.
  static constexpr std::uint32_t kFinalistShare = 8;

  /// Whether a beam that was blurred at the coarse precision lies in a tight cluster far from the
  /// query, given its best and worst fine estimates. Only a cluster's rows that face the query have
  /// edges that lead there, and coarse estimates cannot tell which those are. So such a walk starts
  /// again from the top layer, without the sketch.
  [[nodiscard]] NEARFIELD_PORTABLE static bool is_stranded(float best, float worst) {
    return 16 * (best - worst) < fabsf(best);
  }

  /// The beam width: wide enough that an estimate's error seldom pushes a result out of it.
  [[nodiscard]] NEARFIELD_PORTABLE static constexpr std::uint32_t width(std::uint32_t ef,
                                                                        std::uint32_t k) {
    const std::uint32_t least = k + k / 4 + 6;
    return ef > least ? ef : least;
  }
};

}  // namespace nearfield::compute
