// The host functions that launch the kernels of this folder.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "backends/gpu/launcher.h"
#include "backends/gpu/views.h"
#include "compute/operations.h"

namespace nearfield::gpu {

/// The greatest k that is selected in shared memory. Beyond it, everything is sorted.
inline constexpr std::uint32_t kMostSelected = 1024;

void encode_rows(Launcher& launcher, const compute::EncodeArgs& args);
void decode_rows(Launcher& launcher, const compute::DecodeArgs& args);
void quantize_rows(Launcher& launcher, compute::Workspace& workspace,
                   const compute::QuantizeArgs& args);
void decode_codes(Launcher& launcher, compute::Workspace& workspace,
                  const compute::DecodeArgs& args);
void change_bits(Launcher& launcher, const compute::MaskArgs& args);
void sort_lists(Launcher& launcher, compute::Workspace& workspace, const compute::ListArgs& args);
void select_columns(Launcher& launcher, compute::Workspace& workspace,
                    const compute::SelectArgs& args);

/// How many queries share one reading of the rows.
inline constexpr std::uint32_t kGroupSize = 4;

/// kGroupSize if the queries look at the same rows and their selectors fit side by side, else 1.
/// Two queries do better apart: they share their rows through the cache.
[[nodiscard]] inline std::uint32_t direct_group_size(const ScanView& scan) {
  return scan.queries.count > 2 && scan.allow.offsets == nullptr && scan.k <= 256 ? kGroupSize : 1;
}

struct DirectOptions {
  unsigned block_size = 0;
  /// If there is only one query, optionally its host address. Its status must be kOk.
  const float* host_query = nullptr;
  /// If given, only these queries are searched. The list and its length are in device memory.
  const std::uint32_t* picked = nullptr;
  const std::uint32_t* picked_count = nullptr;
};

/// Calls `launch(first, count)` for as many of a direct scan's queries at a time as one launch may
/// score. That is all of them, unless the GPU has a watchdog.
template <class LaunchPart>
void for_each_launch(const Launcher& launcher, const ScanView& scan, LaunchPart launch) {
  const std::uint32_t total = scan.queries.count;
  const auto most =
      static_cast<std::uint32_t>(launcher.limit().scoring(total, scan.table, scan.positions));
  for (std::uint32_t first = 0; first < total; first += most) {
    launch(first, std::min(most, total - first));
  }
}

/// Scores every row directly and selects, in one kernel. Needs k <= kMostSelected.
void scan_directly(Launcher& launcher, compute::Workspace& workspace, const ScanView& scan,
                   const DirectOptions& options);

/// Scores every row directly and sorts them all.
void scan_by_sorting(Launcher& launcher, compute::Workspace& workspace, const ScanView& scan);

/// Writes the direct scores: queries x rows.
void write_scores(Launcher& launcher, const ScanView& scan, float* scores);

/// Loads what scan_directly would for one query, and nothing more.
void read_rows(Launcher& launcher, compute::Workspace& workspace, const ScanView& scan,
               unsigned block_size);

}  // namespace nearfield::gpu
