// The names that kernels use, on CUDA.
#pragma once

#include <cuda_fp16.h>

#include <cstddef>
#include <cstdint>

#include "base/portable.h"

#define NEARFIELD_DEVICE __device__ __forceinline__
/// For rare work, which would otherwise take registers from the loop around it.
#define NEARFIELD_OUT_OF_LINE __device__ __noinline__
/// Declares a kernel with at most `threads` per block, and few enough registers that `blocks` of
/// them fit on a multiprocessor.
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
#define NEARFIELD_KERNEL(threads, blocks) __global__ __launch_bounds__(threads, blocks)
#else  // Other multiprocessors may have no room for more than 16 blocks.
#define NEARFIELD_KERNEL(threads, blocks) \
  __global__ __launch_bounds__(threads, (blocks) < 16 ? (blocks) : 16)
#endif
/// Marks a kernel's struct of arguments, which then stays in constant memory.
#define NEARFIELD_ARGUMENTS __grid_constant__
#define NEARFIELD_UNROLL _Pragma("unroll")
#define NEARFIELD_NO_UNROLL _Pragma("unroll 1")
/// Whether cuda/tensor_cores.cuh may be included.
#if !defined(NEARFIELD_WITHOUT_TENSOR_CORES)
#define NEARFIELD_TENSOR_CORES 1
#endif

namespace nearfield::gpu {

/// What platform::launch takes for a kernel.
template <auto kKernel>
const void* entry_point() {
  return reinterpret_cast<const void*>(kKernel);
}

inline constexpr unsigned kWarpSize = 32;
using LaneMask = std::uint32_t;
inline constexpr LaneMask kAllLanes = 0xFFFF'FFFF;

/// Sixteen bytes: the widest load.
struct alignas(16) Piece {
  std::uint32_t words[4];
};

NEARFIELD_DEVICE unsigned thread_index() { return threadIdx.x; }
NEARFIELD_DEVICE unsigned block_size() { return blockDim.x; }
NEARFIELD_DEVICE unsigned block_index() { return blockIdx.x; }
NEARFIELD_DEVICE unsigned grid_size() { return gridDim.x; }

NEARFIELD_DEVICE std::byte* shared_memory() {
  extern __shared__ __align__(1024) std::byte dynamic_shared[];
  return dynamic_shared;
}

NEARFIELD_DEVICE void sync_block() { __syncthreads(); }
/// A barrier that returns whether `condition` is true in any thread of the block.
NEARFIELD_DEVICE bool sync_block_any(bool condition) {
  return __syncthreads_or(condition ? 1 : 0) != 0;
}
/// Orders the warp's use of shared memory. Votes and shuffles do not.
NEARFIELD_DEVICE void sync_warp() { __syncwarp(); }

/// In a launch that starts early, every thread must call this before it touches global memory.
NEARFIELD_DEVICE void await_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}
/// Lets the next launch take the idle multiprocessors now, if it starts early.
NEARFIELD_DEVICE void admit_next_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

NEARFIELD_DEVICE LaneMask ballot(bool condition) {
  return __ballot_sync(kAllLanes, condition ? 1 : 0);
}
NEARFIELD_DEVICE unsigned count_lanes(LaneMask lanes) { return __popc(lanes); }
/// The lowest of `lanes`, which must not be empty.
NEARFIELD_DEVICE unsigned first_lane(LaneMask lanes) { return __ffs(static_cast<int>(lanes)) - 1; }
/// Returns 64 for 0.
NEARFIELD_DEVICE unsigned leading_zeros(std::uint64_t value) {
  return __clzll(static_cast<long long>(value));
}

/// The bits of `set` where `mask` has ones, and those of `clear` elsewhere.
NEARFIELD_DEVICE std::uint32_t select_bits(std::uint32_t mask, std::uint32_t set,
                                           std::uint32_t clear) {
  std::uint32_t bits = 0;  // The compiler would take two instructions for a constant mask.
  asm("lop3.b32 %0, %1, %2, %3, 0xCA;" : "=r"(bits) : "r"(mask), "r"(set), "r"(clear));
  return bits;
}

/// Shifts `bits` left, and sets the lowest one if `value` is negative. `value` is the result of
/// arithmetic. NaN is not negative, and -0 may be either.
NEARFIELD_DEVICE std::uint32_t shift_in_sign(std::uint32_t bits, float value) {
  return __funnelshift_l(__float_as_uint(value), bits, 1);  // Arithmetic makes no negative NaN.
}

/// The lanes that pass the same value as this one.
NEARFIELD_DEVICE LaneMask lanes_with(std::uint32_t value) {
  return __match_any_sync(kAllLanes, value);
}
/// The union of the masks that the lanes pass.
NEARFIELD_DEVICE LaneMask or_lanes(LaneMask lanes) {
#if __CUDA_ARCH__ >= 800
  return __reduce_or_sync(kAllLanes, lanes);
#else
  for (int distance = kWarpSize / 2; distance > 0; distance /= 2) {
    lanes |= __shfl_xor_sync(kAllLanes, lanes, distance);
  }
  return lanes;
#endif
}

/// For numbers of 4 or 8 bytes.
template <class T>
NEARFIELD_DEVICE T shuffle(T value, unsigned lane) {
  return __shfl_sync(kAllLanes, value, static_cast<int>(lane));
}
template <class T>
NEARFIELD_DEVICE T shuffle_xor(T value, unsigned distance) {
  return __shfl_xor_sync(kAllLanes, value, static_cast<int>(distance));
}

/// These four return the old value.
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

/// Orders this thread's reads and writes as every block sees them.
NEARFIELD_DEVICE void fence_device() { __threadfence(); }

/// Reads what another block of the same launch has written.
NEARFIELD_DEVICE std::uint64_t load_coherent(const std::uint64_t* address) {
  return __ldcg(address);
}
NEARFIELD_DEVICE std::uint32_t load_coherent(const std::uint32_t* address) {
  return __ldcg(address);
}

/// Reads device memory that this thread will not read again. The launch must not write it, nor, if
/// it starts early, the kernel before it.
NEARFIELD_DEVICE Piece load_streaming(const std::byte* address) {
#if __CUDA_ARCH__ >= 750
  Piece piece;
  asm("ld.global.nc.L1::no_allocate.L2::128B.v4.u32 {%0, %1, %2, %3}, [%4];"
      : "=r"(piece.words[0]), "=r"(piece.words[1]), "=r"(piece.words[2]), "=r"(piece.words[3])
      : "l"(address));
  return piece;
#else
  return bits_as<Piece>(__ldg(reinterpret_cast<const uint4*>(address)));
#endif
}

/// Reads through the read-only cache, where the compiler cannot tell that it may. The launch must
/// not write the memory.
NEARFIELD_DEVICE std::uint32_t load_global(const std::uint32_t* address) { return __ldg(address); }
NEARFIELD_DEVICE Piece load_global(const Piece* address) {
  return bits_as<Piece>(__ldg(reinterpret_cast<const uint4*>(address)));
}

/// Prefetches a line of device memory into the L2 cache.
NEARFIELD_DEVICE void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

/// Prefetches a run of memory likewise, on GPUs that take one instruction for it. Its start and
/// size are multiples of 16 bytes.
NEARFIELD_DEVICE void prefetch_range([[maybe_unused]] const void* address,
                                     [[maybe_unused]] std::uint32_t bytes) {
#if __CUDA_ARCH__ >= 900
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(address), "r"(bytes));
#endif
}

NEARFIELD_DEVICE std::uint32_t shared_address(const void* pointer) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(pointer));
}

/// Starts to copy a piece into shared memory, or zeros unless `valid`. `from` must be readable
/// either way. The piece has arrived once wait_copies has covered its group.
NEARFIELD_DEVICE void copy_async(Piece* to, const std::byte* from, bool valid) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(shared_address(to)),
               "l"(from), "r"(valid ? 16 : 0)
               : "memory");
#else
  *to = valid ? *reinterpret_cast<const Piece*>(from) : Piece{};
#endif
}

/// Closes a group of this thread's copies, which may be empty.
NEARFIELD_DEVICE void commit_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/// Waits for all but the newest `kPending` groups of this thread.
template <int kPending>
NEARFIELD_DEVICE void wait_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
#endif
}

}  // namespace nearfield::gpu
