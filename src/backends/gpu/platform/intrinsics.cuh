// The device side of a vendor's platform. A platform supplies the names in cuda/intrinsics.cuh;
// this file adds what follows from them.
//
// Kernels assume only that a warp has kWarpSize lanes, 32 or 64, and that every lane of a warp
// takes part in each of its votes and shuffles. The host goes by Capabilities::warp_size.
#pragma once

#include <cstdint>

#if defined(NEARFIELD_PLATFORM_INTRINSICS)
#include NEARFIELD_PLATFORM_INTRINSICS
#elif defined(__HIP__)
#include "backends/gpu/platform/hip/intrinsics.cuh"
#else
#include "backends/gpu/platform/cuda/intrinsics.cuh"
#endif

namespace nearfield::gpu {

NEARFIELD_DEVICE unsigned lane_index() { return thread_index() % kWarpSize; }
NEARFIELD_DEVICE unsigned warp_index() { return thread_index() / kWarpSize; }
NEARFIELD_DEVICE unsigned warps_per_block() { return block_size() / kWarpSize; }

/// The thread's index among all threads of the launch, and their number.
NEARFIELD_DEVICE std::size_t global_index() {
  return std::size_t{block_index()} * block_size() + thread_index();
}
NEARFIELD_DEVICE std::size_t global_size() { return std::size_t{grid_size()} * block_size(); }

NEARFIELD_DEVICE bool any_lane(bool condition) { return ballot(condition) != 0; }

NEARFIELD_DEVICE LaneMask lane_bit(unsigned lane) { return LaneMask{1} << lane; }

/// How many of `lanes` come before the calling lane.
NEARFIELD_DEVICE unsigned lanes_before(LaneMask lanes) {
  return count_lanes(lanes & (lane_bit(lane_index()) - 1));
}

/// Combines a value from each lane. Every lane gets the result.
template <class T, class Combine>
NEARFIELD_DEVICE T reduce_warp(T value, Combine combine) {
  NEARFIELD_UNROLL
  for (unsigned distance = kWarpSize / 2; distance > 0; distance /= 2) {
    value = combine(value, shuffle_xor(value, distance));
  }
  return value;
}

template <class T>
NEARFIELD_DEVICE T sum_warp(T value) {
  return reduce_warp(value, [](T left, T right) { return left + right; });
}

NEARFIELD_DEVICE std::uint32_t sum_of_earlier_lanes(std::uint32_t value) {
  std::uint32_t sum = value;
  NEARFIELD_UNROLL
  for (unsigned distance = 1; distance < kWarpSize; distance *= 2) {
    const std::uint32_t earlier = shuffle(sum, (lane_index() - distance) % kWarpSize);
    sum += lane_index() >= distance ? earlier : 0;
  }
  return sum - value;
}

template <class T>
NEARFIELD_DEVICE constexpr T lesser(T left, T right) {
  return right < left ? right : left;
}

template <class T>
NEARFIELD_DEVICE constexpr T greater(T left, T right) {
  return left < right ? right : left;
}

/// `values[index]` for an array in registers, which cannot be indexed.
template <class T, unsigned kCount>
NEARFIELD_DEVICE T pick(const T (&values)[kCount], unsigned index) {
  T picked = values[0];
  NEARFIELD_UNROLL
  for (unsigned i = 1; i < kCount; ++i) {
    picked = i == index ? values[i] : picked;
  }
  return picked;
}

/// The block's shared memory, from this many bytes on.
template <class T>
NEARFIELD_DEVICE T* shared_at(std::size_t offset) {
  return reinterpret_cast<T*>(shared_memory() + offset);
}

}  // namespace nearfield::gpu
