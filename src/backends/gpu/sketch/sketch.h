// The host functions that launch the kernels of this folder. See compute/sketch.h.
#pragma once

#include <cstdint>

#include "backends/gpu/launcher.h"
#include "backends/gpu/views.h"

namespace nearfield::gpu {

/// The most queries, and the greatest k, of scan_sketch.
inline constexpr std::uint32_t kMostSketchQueries = 2;
inline constexpr std::uint32_t kMostSketchResults = 256;
static_assert(kMostSketchQueries * kMostSketchResults <= Launcher::kZeroedWords);

/// Longer targets would take too much shared memory.
inline constexpr std::uint32_t kMostSketchDim = 8192;

[[nodiscard]] inline bool has_usable_sketch(const TableView& table) {
  return table.centre != nullptr && table.dim <= kMostSketchDim;
}

void sketch_rows(Launcher& launcher, const compute::SketchArgs& args);

/// As scan_directly, and with the same results, but reads rows only where their sketch cannot rule
/// them out. Takes no `allow` lists.
void scan_sketch(Launcher& launcher, compute::Workspace& workspace, const ScanView& scan);

}  // namespace nearfield::gpu
