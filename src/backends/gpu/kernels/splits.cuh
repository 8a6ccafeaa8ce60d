// Lets several blocks select for one query within one launch. Each takes a *split* of the input and
// publishes its best k; the last to arrive merges them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "backends/gpu/kernels/selector.cuh"
#include "backends/gpu/launcher.h"

namespace nearfield::gpu {

struct Splits {
  /// A sorted list for each query and split, interleaved: all first keys, all second keys, ...
  compute::Key* lists;
  Counters* counters;  ///< One for each group of queries that is split.
  std::uint32_t most;  ///< The most splits that are worth making.

  /// How many splits keep the launch's blocks busy. With more than one, there is a block for each.
  [[nodiscard]] NEARFIELD_DEVICE std::uint32_t count_for(std::size_t groups) const {
    return static_cast<std::uint32_t>(
        greater<std::size_t>(1, lesser<std::size_t>(most, grid_size() / groups)));
  }
};

/// The blocks of a launch that may split its groups of queries, and the memory for their lists.
struct SplitPlan {
  SplitPlan(Launcher& launcher, compute::Workspace& workspace, const Launch& launch,
            std::size_t groups, std::size_t most_splits, std::size_t keys_per_block)
      : blocks(std::min({groups * most_splits, std::size_t{launcher.resident_blocks(launch)},
                         std::size_t{Launcher::kMostCountedBlocks}})),
        lists(workspace.take<compute::Key>(most_splits > 1 ? blocks * keys_per_block : 0)),
        splits{.lists = lists.address<compute::Key>(),
               .counters = launcher.counters(),
               .most = static_cast<std::uint32_t>(std::min(most_splits, blocks))} {}

  std::size_t blocks;
  compute::Buffer lists;
  Splits splits;
};

/// One query's lists.
class SplitLists {
 public:
  /// `slot` numbers the query among those of the launch.
  NEARFIELD_DEVICE SplitLists(const Splits& splits, std::size_t slot, std::uint32_t count,
                              std::uint32_t k)
      : keys_(splits.lists + slot * count * k), count_(count), k_(k) {}

  NEARFIELD_DEVICE void publish(std::uint32_t split, const compute::Key* keys,
                                std::uint32_t size) const {
    for (std::uint32_t rank = thread_index(); rank < k_; rank += block_size()) {
      keys_[rank * count_ + split] = rank < size ? keys[rank] : compute::kNoKey;
    }
  }

  /// Offers the lists to a selector rank by rank, best first, until a whole rank has nothing to
  /// add.
  NEARFIELD_DEVICE void merge(const Selector& selector) const {
    const std::uint32_t total = k_ * count_;
    const std::uint32_t step = Selector::kAtOnce * block_size();
    selector.reset(compute::kNoKey);
    for (std::uint32_t first = 0, fruitless = 0; first < total && fruitless < count_;
         first += step) {
      fruitless = sync_block_any(selector.offer_stored(keys_, first, total)) ? 0 : fruitless + step;
    }
  }

 private:
  compute::Key* keys_;
  std::uint32_t count_;
  std::uint32_t k_;
};

/// Whether this block is the last of `count` to have published. That one sees all their lists.
NEARFIELD_DEVICE bool arrives_last(Counters* counters, std::uint32_t count) {
  sync_block();
  bool last = false;
  if (thread_index() == 0) {
    fence_device();
    last = atomic_add(&counters->arrivals, 1) == count - 1;
    if (last) {
      *counters = {};
      fence_device();
    }
  }
  return sync_block_any(last);
}

/// Ends a block's selection for a group of queries, each with `selector_of(member)`. In the block
/// that is to write the group's results, it calls `write(member, keys, count)` for each.
template <class SelectorOf, class Write>
NEARFIELD_DEVICE void finish_splits(const Splits& splits, std::uint32_t count, std::size_t item,
                                    std::uint32_t group_size, std::uint32_t k,
                                    SelectorOf selector_of, Write write) {
  const std::size_t group = item / count;
  for (bool merging = false;; merging = true) {
    const bool is_final = merging || count == 1;
    NEARFIELD_NO_UNROLL
    for (std::uint32_t member = 0; member < group_size; ++member) {
      const Selector selector = selector_of(member);
      const SplitLists lists(splits, count > 1 ? group * group_size + member : 0, count, k);
      if (merging) {
        lists.merge(selector);
      }
      const std::uint32_t size = selector.finish();
      if (is_final) {
        write(member, selector.keys(), size);
      } else {
        lists.publish(static_cast<std::uint32_t>(item % count), selector.keys(), size);
      }
    }
    if (is_final || !arrives_last(splits.counters + group, count)) {
      return;
    }
  }
}

}  // namespace nearfield::gpu
