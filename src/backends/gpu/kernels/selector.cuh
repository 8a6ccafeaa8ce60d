// Top-k selection within a block.
//
// Keys that beat a bound go, unordered, into a buffer in shared memory. When it is full, a radix
// selection finds a bound that about k of them reach, and the rest are dropped. So once the bound
// is good a key costs one comparison, whatever k is, and sorting waits until the end.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "backends/gpu/kernels/block_sort.cuh"
#include "backends/gpu/kernels/histogram.cuh"
#include "backends/gpu/platform/intrinsics.cuh"
#include "compute/ranking.h"

namespace nearfield::gpu {

/// Every thread of the block makes the same calls, except for `bound`, `keys` and `size`. Keys
/// that are offered must be distinct, or kNoKey. Blocks have at least kMostRankSorted threads.
class Selector {
 public:
  static constexpr unsigned kAtOnce = 4;

  struct alignas(16) State {
    compute::Key bound;
    std::uint32_t size;  ///< May exceed the capacity until the next shrink.
    Histogram histogram;
  };

  [[nodiscard]] static std::uint32_t capacity_for(std::uint32_t k) {
    return k <= 256 ? 1024 : 4 * std::bit_ceil(k);
  }
  /// A count a little above k, which one pass of selection usually reaches.
  [[nodiscard]] NEARFIELD_PORTABLE static constexpr std::uint32_t with_slack(std::uint32_t k) {
    return k + k / 4 + 8;
  }
  [[nodiscard]] NEARFIELD_PORTABLE static std::size_t bytes_for(std::uint32_t capacity) {
    return sizeof(State) + capacity * sizeof(compute::Key);
  }

  /// A view of `bytes_for(capacity)` bytes of shared memory, from `offset` on.
  NEARFIELD_DEVICE Selector(std::size_t offset, std::uint32_t capacity, std::uint32_t k)
      : offset_(static_cast<std::uint32_t>(offset)), capacity_(capacity), k_(k) {}

  /// Empties the selector. Only keys above `bound` will be kept.
  NEARFIELD_DEVICE void reset(compute::Key bound) const {
    sync_block();
    if (thread_index() == 0) {
      state().bound = bound;
      state().size = 0;
      state().histogram.reset();
    }
    sync_block();
  }

  /// A key that is not above this cannot be among the best k.
  [[nodiscard]] NEARFIELD_DEVICE compute::Key bound() const { return state().bound; }

  /// Offers `key_at(i)` for each bit i that is set in `waiting`.
  template <class KeyAt>
  NEARFIELD_DEVICE void offer(std::uint32_t waiting, KeyAt key_at) const {
    while (true) {
      NEARFIELD_NO_UNROLL
      for (; waiting != 0; waiting &= waiting - 1) {
        const compute::Key key = key_at(first_lane(waiting));
        if (key > bound() && !try_append(key)) {
          break;
        }
      }
      if (!sync_block_any(waiting != 0)) {
        return;
      }
      shrink(with_slack(k_));
    }
  }

  NEARFIELD_DEVICE void offer(compute::Key key) const {
    offer(key != compute::kNoKey ? 1 : 0, [&](unsigned /*index*/) { return key; });
  }

  /// Offers the keys below `count` among the next kAtOnce for each thread, from `first` on. Another
  /// block may have written them. Returns whether this thread had any above the bound.
  NEARFIELD_DEVICE bool offer_stored(const compute::Key* stored, std::uint32_t first,
                                     std::uint32_t count) const {
    compute::Key keys[kAtOnce];
    std::uint32_t promising = 0;
    NEARFIELD_UNROLL
    for (unsigned i = 0; i < kAtOnce; ++i) {
      const std::uint32_t index = first + i * block_size() + thread_index();
      keys[i] = index < count ? load_coherent(stored + index) : compute::kNoKey;
      promising |= keys[i] > bound() ? 1U << i : 0;
    }
    offer(promising, [&](unsigned i) { return pick(keys, i); });
    return promising != 0;
  }

  /// If there are `most` keys or more, raises the bound until between k and `most` are left.
  NEARFIELD_DEVICE void shrink(std::uint32_t most) const { shrink(*this, most); }

  /// Orders the keys, best first, and returns how many of them are results.
  NEARFIELD_DEVICE std::uint32_t finish() const {
    // A few spare keys cost a sort less than one more pass of selection would.
    shrink(greater(kMostRankSorted, with_slack(k_)));
    sort(*this);
    return lesser(size(), k_);
  }

  [[nodiscard]] NEARFIELD_DEVICE compute::Key* keys() const {
    return shared_at<compute::Key>(offset_ + sizeof(State));
  }
  [[nodiscard]] NEARFIELD_DEVICE std::uint32_t size() const { return state().size; }

 private:
  // These two take the selector by value, so that it can stay in registers.
  NEARFIELD_OUT_OF_LINE static void shrink(Selector self, std::uint32_t most) {
    const SharedKeys keys{self.keys(), lesser(self.size(), self.capacity_)};
    if (keys.size >= most) {
      self.keep_from(self.state().histogram.find_least_kept(keys, self.k_, most), keys.size);
    }
    sync_block();
  }

  NEARFIELD_OUT_OF_LINE static void sort(Selector self) {
    compute::Key* keys = self.keys();
    const std::uint32_t size = self.size();
    if (size <= kMostRankSorted ||
        !self.state().histogram.try_sort(keys, size, keys + self.capacity_ / 2)) {
      sort_in_block(keys, size);
    }
  }

  [[nodiscard]] NEARFIELD_DEVICE State& state() const { return *shared_at<State>(offset_); }

  NEARFIELD_DEVICE bool try_append(compute::Key key) const {
    const std::uint32_t slot = atomic_add(&state().size, 1);
    if (slot < capacity_) {
      keys()[slot] = key;
    }
    return slot < capacity_;
  }

  NEARFIELD_DEVICE void keep_from(compute::Key least, std::uint32_t size) const {
    if (thread_index() == 0) {
      state().bound = greater(state().bound, least - 1);
      state().size = 0;
      state().histogram.reset();
    }
    // In place: a key is only ever written to a slot that has been read.
    for (std::uint32_t first = 0; first < size; first += block_size()) {
      const std::uint32_t i = first + thread_index();
      const compute::Key key = i < size ? keys()[i] : compute::kNoKey;
      sync_block();
      if (key >= least) {
        try_append(key);
      }
    }
  }

  std::uint32_t offset_;
  std::uint32_t capacity_;
  std::uint32_t k_;
};

/// Writes a query's results from `count` sorted keys, padding the slots that remain.
NEARFIELD_DEVICE void write_results(const compute::ResultSlots& results, std::size_t query,
                                    const compute::Key* keys, std::uint32_t count,
                                    std::int32_t status) {
  for (std::size_t rank = thread_index(); rank < results.width; rank += block_size()) {
    results.write(query, rank, rank < count ? keys[rank] : compute::kNoKey);
  }
  if (thread_index() == 0) {
    results.write_summary(query, count, status);
  }
}

}  // namespace nearfield::gpu
