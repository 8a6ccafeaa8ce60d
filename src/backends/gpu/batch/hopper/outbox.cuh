// The epilogue's sink for a batch of one tile of queries, where a warp has the same queries
// throughout.
//
// Such a batch keeps the memory saturated. A global atomic then takes about 10 microseconds, and
// those on one address are serialised. So keys are buffered in shared memory, a box for each query,
// usually until the kernel ends.
#pragma once

#include <cstdint>

#include "backends/gpu/batch/epilogue.cuh"
#include "backends/gpu/batch/hopper/hopper.h"

namespace nearfield::gpu::hopper {

template <class Element>
class Outbox {
 public:
  /// As many as fit in the shared memory that is left.
  static constexpr unsigned kKeys = kIsCode<Element> ? 400 : 448;

  struct Memory {
    compute::Key keys[kKeys];
    std::uint32_t sizes[kEpilogueQueries];  ///< May exceed a box's size until the next flush.
  };

  NEARFIELD_DEVICE Outbox(const PrefilterArgs& args, Memory& memory)
      : args_(args),
        memory_(memory),
        boxes_(queries_per_warp(args)),
        box_size_(kKeys / boxes_),
        first_query_(warp_index() * boxes_) {
    empty();
  }

  NEARFIELD_DEVICE void take(const Bundle& bundle, bool passes) const {
    const unsigned box = bundle.query - first_query_;
    std::uint32_t waiting = passes ? bundle.passing() : 0;
    while (true) {
      if (waiting != 0) {
        std::uint32_t slot = atomic_add(memory_.sizes + box, count_lanes(waiting));
        NEARFIELD_UNROLL
        for (unsigned i = 0; i < Bundle::kSize; ++i) {
          if ((waiting >> i & 1) != 0 && slot < box_size_) {
            memory_.keys[box * box_size_ + slot++] = bundle.key(i);
            waiting &= ~(1U << i);
          }
        }
      }
      if (!any_lane(waiting != 0)) [[likely]] {
        return;
      }
      flush();
    }
  }

  /// Empties the boxes into the lists. A lane claims the room for each box.
  NEARFIELD_DEVICE void flush() const {
    sync_warp();
    const unsigned own = lane_index();
    const std::uint32_t own_size = own < boxes_ ? lesser(memory_.sizes[own], box_size_) : 0;
    const std::uint32_t own_first =
        own_size != 0 ? atomic_add(&args_.list_sizes[first_query_ + own].keys, own_size) : 0;
    NEARFIELD_NO_UNROLL
    for (unsigned box = 0; box < boxes_; ++box) {
      const std::uint32_t size = shuffle(own_size, box);
      const std::uint32_t first = shuffle(own_first, box);
      NEARFIELD_NO_UNROLL
      for (std::uint32_t i = own; i < size && first + i < args_.capacity; i += kWarpSize) {
        args_.list(first_query_ + box)[first + i] = memory_.keys[box * box_size_ + i];
      }
    }
    empty();
  }

 private:
  NEARFIELD_DEVICE void empty() const {
    if (lane_index() < boxes_) {
      memory_.sizes[lane_index()] = 0;
    }
    sync_warp();
  }

  const PrefilterArgs& args_;
  Memory& memory_;
  std::uint32_t boxes_;
  std::uint32_t box_size_;
  std::uint32_t first_query_;
};

}  // namespace nearfield::gpu::hopper
