// Ranks any number of keys in global memory, for k beyond what a block can select.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

#include "backends/gpu/launcher.h"
#include "backends/gpu/views.h"

namespace nearfield::gpu {

/// Keys for some consecutive positions of some consecutive lists.
struct KeySlab {
  compute::Key* keys;
  std::size_t stride;  ///< Keys from one list to the next.
  std::size_t first_list;
  std::size_t lists;
  std::size_t first_position;
  std::size_t positions;

  [[nodiscard]] NEARFIELD_PORTABLE std::size_t size() const { return lists * positions; }

  /// `list` and `position` are relative to the slab.
  [[nodiscard]] NEARFIELD_PORTABLE compute::Key& at(std::size_t list, std::size_t position) const {
    return keys[list * stride + position];
  }
};

struct SortShape {
  std::size_t lists = 0;
  std::size_t positions = 0;  ///< In each list.
  std::size_t k = 0;          ///< At most `positions`.
};

/// Finds the k greatest keys of each list, in scratch that does not grow with the lists' number or
/// length. `fill` launches a kernel that writes a slab's keys, and `take` one that reads the sorted
/// best of some lists.
void sort_keys(Launcher& launcher, compute::Workspace& workspace, const SortShape& shape,
               const std::function<void(const KeySlab&)>& fill,
               const std::function<void(const KeySlab&)>& take);

/// Writes sorted keys as results. Without `queries`, every status is kOk.
void write_sorted(Launcher& launcher, const KeySlab& sorted, const compute::ResultSlots& results,
                  const QueriesView& queries = {});

}  // namespace nearfield::gpu
