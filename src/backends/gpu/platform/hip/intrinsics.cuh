// The names that kernels use, on HIP. cuda/intrinsics.cuh has their contracts.
#pragma once

#include <hip/hip_runtime.h>

#include <cstddef>
#include <cstdint>

#include "base/portable.h"

#define NEARFIELD_DEVICE __device__ __forceinline__
#define NEARFIELD_OUT_OF_LINE __device__ __noinline__
/// HIP's second bound counts warps, not blocks, and NVIDIA's numbers would not suit it.
#define NEARFIELD_KERNEL(threads, blocks) __global__ __launch_bounds__(threads)
#define NEARFIELD_ARGUMENTS
#define NEARFIELD_UNROLL _Pragma("unroll")
#define NEARFIELD_NO_UNROLL _Pragma("unroll 1")

namespace nearfield::gpu {

template <auto kKernel>
const void* entry_point() {
  return reinterpret_cast<const void*>(kKernel);
}

/// One build has code for GPUs of both warp sizes, so host code must use Capabilities::warp_size
/// instead of this.
#if defined(__GFX9__) || !defined(__HIP_DEVICE_COMPILE__)
inline constexpr unsigned kWarpSize = 64;
using LaneMask = std::uint64_t;
#else
inline constexpr unsigned kWarpSize = 32;
using LaneMask = std::uint32_t;
#endif
inline constexpr LaneMask kAllLanes = ~LaneMask{0};

#if defined(__HIP_DEVICE_COMPILE__) && defined(__AMDGCN_WAVEFRONT_SIZE)
static_assert(kWarpSize == __AMDGCN_WAVEFRONT_SIZE);
#endif

struct alignas(16) Piece {
  std::uint32_t words[4];
};

NEARFIELD_DEVICE unsigned thread_index() { return threadIdx.x; }
NEARFIELD_DEVICE unsigned block_size() { return blockDim.x; }
NEARFIELD_DEVICE unsigned block_index() { return blockIdx.x; }
NEARFIELD_DEVICE unsigned grid_size() { return gridDim.x; }

NEARFIELD_DEVICE std::byte* shared_memory() {
  extern __shared__ Piece dynamic_shared[];
  return reinterpret_cast<std::byte*>(dynamic_shared);
}

NEARFIELD_DEVICE void sync_block() { __syncthreads(); }
NEARFIELD_DEVICE bool sync_block_any(bool condition) {
  return __syncthreads_or(condition ? 1 : 0) != 0;
}
/// The lanes run in step, so this only has to hold back the compiler.
NEARFIELD_DEVICE void sync_warp() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

/// No launch starts early.
NEARFIELD_DEVICE void await_previous_kernel() {}
NEARFIELD_DEVICE void admit_next_kernel() {}

NEARFIELD_DEVICE LaneMask ballot(bool condition) {
  return static_cast<LaneMask>(__ballot(condition ? 1 : 0));
}
NEARFIELD_DEVICE unsigned count_lanes(LaneMask lanes) { return __builtin_popcountll(lanes); }
NEARFIELD_DEVICE unsigned first_lane(LaneMask lanes) { return __builtin_ctzll(lanes); }
NEARFIELD_DEVICE unsigned leading_zeros(std::uint64_t value) {
  return value != 0 ? __builtin_clzll(value) : 64;
}

template <class T>
NEARFIELD_DEVICE T shuffle(T value, unsigned lane) {
  return __shfl(value, static_cast<int>(lane), kWarpSize);
}
template <class T>
NEARFIELD_DEVICE T shuffle_xor(T value, unsigned distance) {
  return __shfl_xor(value, static_cast<int>(distance), kWarpSize);
}

/// Emulates __match_any_sync with a ballot for each bit.
NEARFIELD_DEVICE std::uint32_t select_bits(std::uint32_t mask, std::uint32_t set,
                                           std::uint32_t clear) {
  return (set & mask) | (clear & ~mask);
}
NEARFIELD_DEVICE std::uint32_t shift_in_sign(std::uint32_t bits, float value) {
  return bits << 1 | (value < 0 ? 1 : 0);
}

NEARFIELD_DEVICE LaneMask lanes_with(std::uint32_t value) {
  LaneMask lanes = kAllLanes;
  for (unsigned bit = 0; bit < 32; ++bit) {
    const bool is_set = (value >> bit & 1U) != 0;
    const LaneMask set = ballot(is_set);
    lanes &= is_set ? set : ~set;
  }
  return lanes;
}
NEARFIELD_DEVICE LaneMask or_lanes(LaneMask lanes) {
  for (unsigned distance = kWarpSize / 2; distance > 0; distance /= 2) {
    lanes |= shuffle_xor(lanes, distance);
  }
  return lanes;
}

NEARFIELD_DEVICE std::uint32_t atomic_add(std::uint32_t* target, std::uint32_t value) {
  return atomicAdd(target, value);
}
NEARFIELD_DEVICE std::uint32_t atomic_exchange(std::uint32_t* target, std::uint32_t value) {
  return atomicExch(target, value);
}
NEARFIELD_DEVICE std::uint32_t atomic_or(std::uint32_t* target, std::uint32_t value) {
  return atomicOr(target, value);
}
NEARFIELD_DEVICE std::uint32_t atomic_and(std::uint32_t* target, std::uint32_t value) {
  return atomicAnd(target, value);
}
NEARFIELD_DEVICE void atomic_max(std::uint32_t* target, std::uint32_t value) {
  atomicMax(target, value);
}
NEARFIELD_DEVICE void atomic_min(std::uint32_t* target, std::uint32_t value) {
  atomicMin(target, value);
}
NEARFIELD_DEVICE void atomic_min(std::uint64_t* target, std::uint64_t value) {
  atomicMin(reinterpret_cast<unsigned long long*>(target), value);
}

NEARFIELD_DEVICE void fence_device() { __threadfence(); }

NEARFIELD_DEVICE std::uint64_t load_coherent(const std::uint64_t* address) {
  return __atomic_load_n(address, __ATOMIC_RELAXED);
}
NEARFIELD_DEVICE std::uint32_t load_coherent(const std::uint32_t* address) {
  return __atomic_load_n(address, __ATOMIC_RELAXED);
}

NEARFIELD_DEVICE Piece load_streaming(const std::byte* address) {
  using Words = std::uint32_t __attribute__((ext_vector_type(4)));
  return bits_as<Piece>(__builtin_nontemporal_load(reinterpret_cast<const Words*>(address)));
}

NEARFIELD_DEVICE std::uint32_t load_global(const std::uint32_t* address) { return *address; }
NEARFIELD_DEVICE Piece load_global(const Piece* address) { return *address; }

NEARFIELD_DEVICE void prefetch(const void* /*address*/) {}
NEARFIELD_DEVICE void prefetch_range(const void* /*address*/, std::uint32_t /*bytes*/) {}

/// Copies are synchronous on HIP.
NEARFIELD_DEVICE void copy_async(Piece* to, const std::byte* from, bool valid) {
  *to = valid ? *reinterpret_cast<const Piece*>(from) : Piece{};
}
NEARFIELD_DEVICE void commit_copies() {}
template <int kPending>
NEARFIELD_DEVICE void wait_copies() {}

}  // namespace nearfield::gpu
