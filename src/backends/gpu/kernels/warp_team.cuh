#pragma once

#include <cstdint>

#include "backends/gpu/platform/intrinsics.cuh"

namespace nearfield::gpu {

/// A warp as the team of code that the CPU shares, such as compute/quantizing.h.
struct WarpTeam {
  NEARFIELD_DEVICE static std::uint32_t lane() { return lane_index(); }
  NEARFIELD_DEVICE static constexpr std::uint32_t size() { return kWarpSize; }
  template <class T>
  NEARFIELD_DEVICE static T sum(T value) {
    return sum_warp(value);
  }
  NEARFIELD_DEVICE static std::uint32_t max(std::uint32_t value) {
    return reduce_warp(
        value, [](std::uint32_t left, std::uint32_t right) { return greater(left, right); });
  }
  NEARFIELD_DEVICE static void sync() { sync_warp(); }
};

}  // namespace nearfield::gpu
