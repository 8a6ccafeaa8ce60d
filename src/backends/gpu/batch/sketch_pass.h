// The host's side of the prefilter on sketches.
#pragma once

#include <cstdint>
#include <optional>

#include "backends/gpu/batch/sketch_prefilter.h"

namespace nearfield::gpu {

/// The kernel for this batch; nothing if the rows' own prefilter is the better choice.
[[nodiscard]] std::optional<SketchKernel> choose_sketch_kernel(const Launcher& launcher,
                                                               const compute::Workspace& workspace,
                                                               const ScanView& scan,
                                                               bool is_hopper);

/// Runs all phases on the sketch. It fills the lists, and the outcomes of `prefilter`.
void prefilter_by_sketch(Launcher& launcher, compute::Workspace& workspace,
                         const PrefilterArgs& prefilter, const SketchKernel& kernel,
                         std::uint32_t most_tiles);

}  // namespace nearfield::gpu
