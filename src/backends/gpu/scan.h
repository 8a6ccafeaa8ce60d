#pragma once

#include "backends/gpu/launcher.h"
#include "backends/gpu/views.h"

namespace nearfield::gpu {

[[nodiscard]] ScanView view_of(const compute::ScanArgs& args);

/// Whether the host has validated every query, and no kernel can have changed a status since.
[[nodiscard]] bool are_checked_by_host(const compute::ScanArgs& args);

/// Chooses the kernels for a scan, and launches them.
void run_scan(Launcher& launcher, compute::Workspace& workspace, const compute::ScanArgs& args);

/// Whether a batch scan can answer these queries, and is quicker than a direct scan of all rows.
[[nodiscard]] bool is_worth_prefiltering(const ScanView& scan, const Tuning& tuning);

/// Launches the kernel that writes every score.
void run_score(Launcher& launcher, const compute::ScoreArgs& args);

}  // namespace nearfield::gpu
