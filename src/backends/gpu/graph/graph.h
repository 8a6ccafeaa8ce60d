// The host functions that launch the kernels of this folder.
#pragma once

#include <cstdint>

#include "backends/gpu/kernels/kernels.h"
#include "backends/gpu/launcher.h"
#include "compute/graph_operations.h"

namespace nearfield::gpu {

/// The greatest `ef`. A walk that overflows its beam falls back to the direct scan, which selects
/// no more rows than this.
inline constexpr std::uint32_t kWidestWalk = kMostSelected;
/// The most *detours* that a beam has room for: ineligible rows that a walk passes through.
inline constexpr std::uint32_t kMostDetours = 4096;

void walk_graph(Launcher& launcher, compute::Workspace& workspace, const compute::WalkArgs& args);
void probe_graph(Launcher& launcher, compute::Workspace& workspace, const compute::ProbeArgs& args);
void link_rows(Launcher& launcher, compute::Workspace& workspace, const compute::LinkArgs& args);
void spread_reach(Launcher& launcher, const compute::SpreadArgs& args);
void splice_rows(Launcher& launcher, const compute::SpliceArgs& args);

}  // namespace nearfield::gpu
