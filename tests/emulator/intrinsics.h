// The names that kernels use, on the emulator. backends/gpu/platform/cuda/intrinsics.cuh has their
// contracts. Whatever touches a kernel's memory is inline, so that the sanitizers check it.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "base/portable.h"
#include "emulator/grid.h"

#define NEARFIELD_DEVICE inline
#define NEARFIELD_OUT_OF_LINE
#define NEARFIELD_KERNEL(threads, blocks)
#define NEARFIELD_ARGUMENTS
#define NEARFIELD_UNROLL
#define NEARFIELD_NO_UNROLL
#if NEARFIELD_EMULATED_LANES == 32
#define NEARFIELD_TENSOR_CORES 1
#endif

namespace nearfield::gpu {

inline constexpr unsigned kWarpSize = NEARFIELD_EMULATED_LANES;
using LaneMask = std::conditional_t<kWarpSize == 32, std::uint32_t, std::uint64_t>;
inline constexpr LaneMask kAllLanes = ~LaneMask{0};

template <class Args>
Args arguments_of(void (*kernel)(Args));

template <auto kKernel>
const void* entry_point() {
  using Args = decltype(arguments_of(kKernel));
  static_assert(std::is_trivially_copyable_v<Args> && sizeof(Args) <= 4'096);
  static constexpr emulator::Kernel kEntry{
      .run = [](const void* args) { kKernel(*static_cast<const Args*>(args)); },
      .args_size = sizeof(Args),
      .warp_size = kWarpSize};
  return &kEntry;
}

struct alignas(16) Piece {
  std::uint32_t words[4];
};

inline unsigned thread_index() { return emulator::position.thread; }
inline unsigned block_size() { return emulator::position.grid.threads; }
inline unsigned block_index() { return emulator::position.block; }
inline unsigned grid_size() { return emulator::position.grid.blocks; }
inline std::byte* shared_memory() { return emulator::position.shared_memory; }

inline void sync_block(emulator::Site site = emulator::Site::current()) {
  emulator::meet_block(false, site);
}
inline bool sync_block_any(bool condition, emulator::Site site = emulator::Site::current()) {
  return emulator::meet_block(condition, site);
}
inline void sync_warp(emulator::Site site = emulator::Site::current()) {
  emulator::vote(false, site);
}

// No emulated launch starts early.
inline void await_previous_kernel() {}
inline void admit_next_kernel() {}

inline LaneMask ballot(bool condition, emulator::Site site = emulator::Site::current()) {
  return static_cast<LaneMask>(emulator::vote(condition, site));
}
inline unsigned count_lanes(LaneMask lanes) { return std::popcount(lanes); }
/// UndefinedBehaviorSanitizer reports an empty mask.
inline unsigned first_lane(LaneMask lanes) { return __builtin_ctzll(lanes); }
inline unsigned leading_zeros(std::uint64_t value) { return std::countl_zero(value); }
inline std::uint32_t select_bits(std::uint32_t mask, std::uint32_t set, std::uint32_t clear) {
  return (set & mask) | (clear & ~mask);
}
inline std::uint32_t shift_in_sign(std::uint32_t bits, float value) {
  return bits << 1 | (value < 0 ? 1 : 0);
}

/// The union of `mask_for(lane, value)` over the lanes and the values that they bring.
template <class T, class MaskFor>
LaneMask unite_lanes(T value, emulator::Site site, MaskFor mask_for) {
  const emulator::Parcel* parcels = emulator::exchange(&value, sizeof(value), site);
  LaneMask lanes = 0;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    std::memcpy(&value, &parcels[lane], sizeof(value));
    lanes |= mask_for(lane, value);
  }
  return lanes;
}
inline LaneMask lanes_with(std::uint32_t value, emulator::Site site = emulator::Site::current()) {
  return unite_lanes(value, site, [&](unsigned lane, std::uint32_t other) {
    return other == value ? LaneMask{1} << lane : 0;
  });
}
inline LaneMask or_lanes(LaneMask lanes, emulator::Site site = emulator::Site::current()) {
  return unite_lanes(lanes, site, [](unsigned /*lane*/, LaneMask other) { return other; });
}

template <class T>
T shuffle(T value, unsigned lane, emulator::Site site = emulator::Site::current()) {
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  return std::bit_cast<T>(
      static_cast<Bits>(emulator::read_lane(std::bit_cast<Bits>(value), lane, site)));
}
template <class T>
T shuffle_xor(T value, unsigned distance, emulator::Site site = emulator::Site::current()) {
  return gpu::shuffle(value, thread_index() ^ distance, site);
}

// Only one thread runs at a time, and it is never stopped between two meetings.
inline std::uint32_t atomic_add(std::uint32_t* target, std::uint32_t value) {
  return std::exchange(*target, *target + value);
}
inline std::uint32_t atomic_exchange(std::uint32_t* target, std::uint32_t value) {
  return std::exchange(*target, value);
}
inline std::uint32_t atomic_or(std::uint32_t* target, std::uint32_t value) {
  return std::exchange(*target, *target | value);
}
inline std::uint32_t atomic_and(std::uint32_t* target, std::uint32_t value) {
  return std::exchange(*target, *target & value);
}
inline void atomic_max(std::uint32_t* target, std::uint32_t value) {
  *target = std::max(*target, value);
}
inline void atomic_min(std::uint32_t* target, std::uint32_t value) {
  *target = std::min(*target, value);
}
inline void atomic_min(std::uint64_t* target, std::uint64_t value) {
  *target = std::min(*target, value);
}
inline void fence_device() {}
inline std::uint64_t load_coherent(const std::uint64_t* address) { return *address; }
inline std::uint32_t load_coherent(const std::uint32_t* address) { return *address; }

inline std::uint32_t load_global(const std::uint32_t* address) { return *address; }
inline Piece load_global(const Piece* address) { return *address; }
inline void prefetch(const void* /*address*/) {}
inline void prefetch_range(const void* /*address*/, std::uint32_t /*bytes*/) {}

inline Piece load_streaming(const std::byte* address) {
  return *reinterpret_cast<const Piece*>(address);
}

/// The copy may land at any time until its wait. So the old piece is lost at once, and the new one
/// arrives as late as it may.
inline void copy_async(Piece* to, const std::byte* from, bool valid) {
  const Piece piece = load_streaming(from);
  *to = {{~0U, ~0U, ~0U, ~0U}};
  emulator::defer_write(to, std::bit_cast<std::array<std::byte, 16>>(valid ? piece : Piece{}));
}
inline void commit_copies() { emulator::close_write_group(); }
template <int kPending>
void wait_copies() {
  emulator::await_writes(kPending);
}

}  // namespace nearfield::gpu
