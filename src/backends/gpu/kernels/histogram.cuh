// Radix selection and bucket sort of a block's keys, by counting them into equal ranges.
#pragma once

#include <cstdint>

#include "backends/gpu/platform/intrinsics.cuh"
#include "compute/ranking.h"

namespace nearfield::gpu {

/// A source of keys calls `visit(key)` for each of the calling thread's.
struct SharedKeys {
  const compute::Key* keys;
  std::uint32_t size;

  template <class Visit>
  NEARFIELD_DEVICE void operator()(Visit visit) const {
    for (std::uint32_t i = thread_index(); i < size; i += block_size()) {
      visit(keys[i]);
    }
  }
};

/// A histogram in shared memory. One thread resets it before each use; then, after a barrier, the
/// whole block uses it.
class alignas(16) Histogram {
 public:
  NEARFIELD_DEVICE void reset() {
    least_merit_ = ~0U;
    most_merit_ = 0;
  }

  /// Returns a threshold that between `k` and `most` of the distinct keys reach; kNoKey if there
  /// are fewer than `k`. Each pass subdivides the bin that held the k-th key in the pass before.
  template <class Source>
  [[nodiscard]] NEARFIELD_DEVICE compute::Key find_least_kept(Source for_keys, std::uint32_t k,
                                                              std::uint32_t most) {
    Range range = start(for_keys);
    for (std::uint32_t above = 0;;) {
      for_keys([&](compute::Key key) {
        if (range.holds(key)) {
          atomic_add(bins_ + range.bin_of(key), 1);
        }
      });
      sync_block();
      const Bin bin = bin_of_rank(k - above);
      if (above + bin.before + bin.size < k) {
        return compute::kNoKey;
      }
      range = range.part(bin.index);
      above += bin.before;
      if (above + bin.size <= most) {
        return range.low;
      }
      sync_block();
      clear();
    }
  }

  /// Sorts keys, greatest first: into bins, and by counting within each. `spare` has room for
  /// `size` keys. Ends with a barrier. Returns false, without sorting, if many keys share a bin.
  [[nodiscard]] NEARFIELD_DEVICE bool try_sort(compute::Key* keys, std::uint32_t size,
                                               compute::Key* spare) {
    constexpr std::uint32_t kMostInBin = 160;
    const SharedKeys for_keys{keys, size};
    const Range range = start(for_keys);
    bool crowded = false;
    for_keys([&](compute::Key key) {
      crowded |= atomic_add(bins_ + range.bin_of(key), 1) >= kMostInBin;
    });
    if (sync_block_any(crowded)) {
      return false;
    }
    if (warp_index() == 0) {
      for_own_bins([&](const Bin& bin) { bins_[bin.index] = bin.before; });
    }
    sync_block();
    for_keys([&](compute::Key key) { spare[atomic_add(bins_ + range.bin_of(key), 1)] = key; });
    sync_block();
    SharedKeys{spare, size}([&](compute::Key key) {
      const unsigned bin = range.bin_of(key);
      const std::uint32_t first = bin > 0 ? bins_[bin - 1] : 0;
      const std::uint32_t last = bins_[bin];
      std::uint32_t rank = first;
      for (std::uint32_t other = first; other < last; ++other) {
        rank += spare[other] > key ? 1 : 0;
      }
      keys[rank] = key;
    });
    sync_block();
    return true;
  }

 private:
  static constexpr unsigned kBinBits = 8;
  static constexpr unsigned kBins = 1U << kBinBits;
  static constexpr unsigned kBinsPerLane = kBins / kWarpSize;

  /// The keys from `low` to `low + span`, the greatest in the first bins.
  struct Range {
    NEARFIELD_DEVICE Range(compute::Key first, compute::Key width)
        : low(first), span(width), shift(greater(64 - leading_zeros(width), kBinBits) - kBinBits) {}

    [[nodiscard]] NEARFIELD_DEVICE bool holds(compute::Key key) const {
      return key >= low && key - low <= span;
    }
    [[nodiscard]] NEARFIELD_DEVICE unsigned bin_of(compute::Key key) const {
      return kBins - 1 - static_cast<unsigned>((key - low) >> shift);
    }
    [[nodiscard]] NEARFIELD_DEVICE Range part(unsigned bin) const {
      return {low + (compute::Key{kBins - 1 - bin} << shift), (compute::Key{1} << shift) - 1};
    }

    compute::Key low;
    compute::Key span;
    unsigned shift;
  };

  struct Bin {
    std::uint32_t index;
    std::uint32_t before;  ///< The keys in earlier bins.
    std::uint32_t size;
  };

  NEARFIELD_DEVICE void clear() {
    for (unsigned bin = thread_index(); bin < kBins; bin += block_size()) {
      bins_[bin] = 0;
    }
    sync_block();
  }

  /// Empties the bins, and returns the range of the keys' merits.
  template <class Source>
  [[nodiscard]] NEARFIELD_DEVICE Range start(Source for_keys) {
    std::uint32_t least = ~0U;
    std::uint32_t most = 0;
    for_keys([&](compute::Key key) {
      const auto merit = static_cast<std::uint32_t>(key >> 32);
      least = lesser(least, merit);
      most = greater(most, merit);
    });
    least = reduce_warp(least, [](auto left, auto right) { return lesser(left, right); });
    most = reduce_warp(most, [](auto left, auto right) { return greater(left, right); });
    if (lane_index() == 0) {
      atomic_min(&least_merit_, least);
      atomic_max(&most_merit_, most);
    }
    clear();
    return {compute::Key{least_merit_} << 32,
            compute::Key{most_merit_ - least_merit_} << 32 | 0xFFFF'FFFFU};
  }

  /// Calls `visit(bin)` for this lane's share of the bins, in order. The whole warp calls it.
  template <class Visit>
  NEARFIELD_DEVICE void for_own_bins(Visit visit) const {
    const unsigned first = lane_index() * kBinsPerLane;
    Piece sizes[kBinsPerLane / 4];  // Word by word, the lanes' loads would collide in a few banks.
    std::uint32_t own = 0;
    NEARFIELD_UNROLL
    for (unsigned i = 0; i < kBinsPerLane / 4; ++i) {
      sizes[i] = reinterpret_cast<const Piece*>(bins_ + first)[i];
      own += sizes[i].words[0] + sizes[i].words[1] + sizes[i].words[2] + sizes[i].words[3];
    }
    std::uint32_t before = sum_of_earlier_lanes(own);
    NEARFIELD_UNROLL
    for (unsigned i = 0; i < kBinsPerLane; ++i) {
      const std::uint32_t size = sizes[i / 4].words[i % 4];
      visit(Bin{first + i, before, size});
      before += size;
    }
  }

  /// The last bin with fewer than `rank` keys before it. Each warp works it out for itself.
  [[nodiscard]] NEARFIELD_DEVICE Bin bin_of_rank(std::uint32_t rank) const {
    Bin last{0, rank, 0};
    for_own_bins([&](const Bin& bin) {
      if (bin.before < rank) {
        last = bin;
      }
    });
    const unsigned lane = count_lanes(ballot(last.before < rank)) - 1;
    return {shuffle(last.index, lane), shuffle(last.before, lane), shuffle(last.size, lane)};
  }

  std::uint32_t bins_[kBins];
  std::uint32_t least_merit_;
  std::uint32_t most_merit_;
};

}  // namespace nearfield::gpu
