// Turns the caller's row numbers and flags into bitmaps and sorted lists.
#include "backends/gpu/kernels/kernels.h"
#include "backends/gpu/kernels/sort.h"
#include "backends/gpu/platform/intrinsics.cuh"
#include "nearfield/search.h"

namespace nearfield::gpu {
namespace {

using Source = compute::MaskArgs::Source;

constexpr unsigned kThreads = 256;

struct BitsArgs {
  std::uint32_t* bits;
  std::uint32_t row_count;
  Source kind;
  Elements source;
  bool value;
  std::int32_t* call_status;

  /// A thread takes one element of the source.
  [[nodiscard]] NEARFIELD_PORTABLE std::size_t items() const {
    const auto words = ceil_div<std::size_t>(row_count, 32);
    return kind == Source::kBits && words < source.size() ? words : source.size();
  }

  NEARFIELD_DEVICE void change(std::size_t word, std::uint32_t which) const {
    if (which != 0) {
      value ? atomic_or(bits + word, which) : atomic_and(bits + word, ~which);
    }
  }
};

NEARFIELD_KERNEL(kThreads, 1) void change_bits_kernel(const NEARFIELD_ARGUMENTS BitsArgs args) {
  const std::size_t items = args.items();
  // Every lane of a warp runs each iteration, as the ballot requires.
  for (std::size_t item = global_index(); item - lane_index() < items; item += global_size()) {
    const bool inside = item < items;
    const std::int64_t element = inside ? args.source.integer(item) : 0;
    if (args.kind == Source::kFlags) {
      const LaneMask flags = ballot(element != 0);
      if (item % 32 == 0) {
        args.change(item / 32, static_cast<std::uint32_t>(flags >> lane_index()));
      }
    } else if (args.kind == Source::kBits) {
      args.change(item, static_cast<std::uint32_t>(element));
    } else if (inside && element >= 0 && element < args.row_count) {
      args.change(element / 32, 1U << (element % 32));
    } else if (inside && element != -1 && args.call_status != nullptr) {
      *args.call_status = kBadRowNumber;
    }
  }
}

struct ListArgs {
  Elements source;
  std::uint32_t row_count;
  bool skip_padding;
  std::uint64_t* offsets;
  std::uint32_t* rows;
  std::int32_t* status;
  KeySlab slab;
};

/// Makes keys of equal merit, so that the descending sort leaves their rows ascending. kNoKey sorts
/// last, and its row is kNoRow.
NEARFIELD_KERNEL(kThreads, 1) void list_keys_kernel(const NEARFIELD_ARGUMENTS ListArgs args) {
  const KeySlab& slab = args.slab;
  for (std::size_t item = global_index(); item < slab.size(); item += global_size()) {
    const std::size_t list = item / slab.positions;
    const std::size_t position = item % slab.positions;
    const std::size_t query = slab.first_list + list;
    const std::int64_t row = args.source.integer(query, slab.first_position + position);
    const bool exists = row >= 0 && row < args.row_count;
    slab.at(list, position) =
        exists ? compute::make_key(0.0F, static_cast<std::uint32_t>(row)) : compute::kNoKey;
    if (!exists && (row != -1 || args.skip_padding)) {
      args.status[query] = row != -1 ? kBadRowNumber : compute::kSkipped;
    }
  }
}

NEARFIELD_KERNEL(kThreads, 1) void write_lists_kernel(const NEARFIELD_ARGUMENTS ListArgs args) {
  const KeySlab& slab = args.slab;
  for (std::size_t item = global_index(); item < slab.size(); item += global_size()) {
    args.rows[slab.first_list * slab.positions + item] =
        compute::row_of(slab.at(item / slab.positions, item % slab.positions));
  }
  for (std::size_t list = global_index(); list <= slab.lists; list += global_size()) {
    args.offsets[slab.first_list + list] = (slab.first_list + list) * slab.positions;
  }
}

}  // namespace

void change_bits(Launcher& launcher, const compute::MaskArgs& args) {
  const BitsArgs bits{.bits = args.bits.address<std::uint32_t>(),
                      .row_count = args.row_count,
                      .kind = args.kind,
                      .source = args.source.elements(),
                      .value = args.value,
                      .call_status = args.call_status.address<std::int32_t>()};
  launcher.run({"change_bits", entry_point<change_bits_kernel>(), kThreads},
               ceil_div(bits.items(), kThreads), bits);
}

void sort_lists(Launcher& launcher, compute::Workspace& workspace, const compute::ListArgs& args) {
  const Elements source = args.source.elements();
  const auto run = [&](const char* name, const void* entry, const KeySlab& slab) {
    launcher.run({name, entry, kThreads}, slab.size() / kThreads + 1,
                 ListArgs{.source = source,
                          .row_count = args.row_count,
                          .skip_padding = args.skip_padding,
                          .offsets = args.lists.offsets.address<std::uint64_t>(),
                          .rows = args.lists.rows.address<std::uint32_t>(),
                          .status = args.status.address<std::int32_t>(),
                          .slab = slab});
  };
  sort_keys(
      launcher, workspace, {.lists = source.rows, .positions = source.cols, .k = source.cols},
      [&](const KeySlab& slab) { run("list_keys", entry_point<list_keys_kernel>(), slab); },
      [&](const KeySlab& slab) { run("write_lists", entry_point<write_lists_kernel>(), slab); });
}

}  // namespace nearfield::gpu
