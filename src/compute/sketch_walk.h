// How a walk ranks rows by their sketches, shared by every back end.
#pragma once

#include <cstdint>

#include "base/portable.h"

namespace nearfield::compute {

/// How a walk uses a sketch. It ranks rows by their coarse estimates, and moves on to the next
/// precision once the beam is full and its estimates are too close together to be told apart. At
/// the end it scores the *finalists* directly.
struct SketchWalk {
  /// The beam must span this many times the noise, from a quarter of its length to its end.
  static constexpr float kLeastSpread = 1.5F;
  /// Finalists are within this many times the noise of the k-th best estimate.
  static constexpr float kFinalistSpread = 4;
  /// At least this share of the beam are finalists, so that a wider beam misses ever fewer results.
  static constexpr std::uint32_t kFinalistShare = 8;

  /// The beam width: wide enough that an estimate's error seldom pushes a result out of it.
  [[nodiscard]] NEARFIELD_PORTABLE static constexpr std::uint32_t width(std::uint32_t ef,
                                                                        std::uint32_t k) {
    const std::uint32_t least = k + k / 4 + 6;
    return ef > least ? ef : least;
  }
};

}  // namespace nearfield::compute
