// Records the shaders of each operation. The caller frees the scratch afterwards.
#pragma once

#include <cstdint>

#include "backends/vulkan/commands.h"
#include "compute/graph_operations.h"

namespace nearfield::vulkan {

/// The most keys that a walk holds in shared memory, and the most of them that are eligible.
inline constexpr std::uint32_t kLargestBeam = 2048;
inline constexpr std::uint32_t kWidestWalk = 1024;

void record(Commands& commands, compute::Workspace& workspace, const compute::EncodeArgs& args);
void record(Commands& commands, compute::Workspace& workspace, const compute::QuantizeArgs& args);
void record(Commands& commands, compute::Workspace& workspace, const compute::DecodeArgs& args);
void record(Commands& commands, compute::Workspace& workspace, const compute::MaskArgs& args);
void record(Commands& commands, compute::Workspace& workspace, const compute::ListArgs& args);

void record(Commands& commands, compute::Workspace& workspace, const compute::ScanArgs& args);
void record(Commands& commands, compute::Workspace& workspace, const compute::ScoreArgs& args);
void record(Commands& commands, compute::Workspace& workspace, const compute::SelectArgs& args);
/// Only reads the rows.
void record(Commands& commands, compute::Workspace& workspace, const compute::RowTable& table);

void record(Commands& commands, compute::Workspace& workspace, const compute::WalkArgs& args);
void record(Commands& commands, compute::Workspace& workspace, const compute::ProbeArgs& args);
void record(Commands& commands, compute::Workspace& workspace, const compute::LinkArgs& args);
void record(Commands& commands, compute::Workspace& workspace, const compute::SpreadArgs& args);
void record(Commands& commands, compute::Workspace& workspace, const compute::SpliceArgs& args);

/// A scan for these queries in place of those of `args`.
void scan(Commands& commands, compute::Workspace& workspace, const compute::ScanArgs& args,
          const QueriesView& queries);

}  // namespace nearfield::vulkan
