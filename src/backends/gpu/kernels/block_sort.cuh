// Sorts keys in shared memory, greatest first.
#pragma once

#include <cstdint>

#include "backends/gpu/platform/intrinsics.cuh"
#include "compute/ranking.h"

namespace nearfield::gpu {

inline constexpr std::uint32_t kMostRankSorted = 128;

NEARFIELD_DEVICE std::uint32_t next_power_of_two(std::uint32_t value) {
  return value <= 1 ? 1 : 1U << (64 - leading_zeros(value - 1));
}

/// Each thread finds its key's place by counting: quadratic, but with one barrier.
NEARFIELD_DEVICE void rank_sort(compute::Key* keys, std::uint32_t size) {
  const unsigned own = thread_index();
  compute::Key key = compute::kNoKey;
  std::uint32_t rank = 0;
  if (own < size) {
    key = keys[own];
    for (std::uint32_t other = 0; other < size; ++other) {
      rank += (other < own ? keys[other] >= key : keys[other] > key) ? 1 : 0;
    }
  }
  sync_block();
  if (own < size) {
    keys[rank] = key;
  }
}

/// Batcher's bitonic network, for a power of two.
NEARFIELD_DEVICE void bitonic_sort(compute::Key* keys, std::uint32_t size) {
  for (std::uint32_t run = 2; run <= size; run *= 2) {
    for (std::uint32_t distance = run / 2; distance > 0; distance /= 2) {
      for (std::uint32_t pair = thread_index(); pair < size / 2; pair += block_size()) {
        const std::uint32_t first = 2 * pair - (pair & (distance - 1));
        const compute::Key left = keys[first];
        const compute::Key right = keys[first + distance];
        if ((left < right) == ((first & run) == 0)) {
          keys[first] = right;
          keys[first + distance] = left;
        }
      }
      // Pairs at most a warp apart stay within the keys of one warp.
      const std::uint32_t next_distance = distance > 1 ? distance / 2 : run;
      if (greater(distance, next_distance) > kWarpSize) {
        sync_block();
      } else {
        sync_warp();
      }
    }
  }
}

/// Sorts `size` keys. The whole block calls this after a barrier, and it ends with one. `keys` must
/// have room for the next power of two, and the block at least kMostRankSorted threads.
NEARFIELD_DEVICE void sort_in_block(compute::Key* keys, std::uint32_t size) {
  if (size <= kMostRankSorted) {
    rank_sort(keys, size);
  } else {
    const std::uint32_t padded = next_power_of_two(size);
    for (std::uint32_t i = size + thread_index(); i < padded; i += block_size()) {
      keys[i] = compute::kNoKey;
    }
    sync_block();
    bitonic_sort(keys, padded);
  }
  sync_block();
}

}  // namespace nearfield::gpu
