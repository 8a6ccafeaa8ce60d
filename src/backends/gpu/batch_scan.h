#pragma once

#include "backends/gpu/hopper/hopper.h"
#include "backends/gpu/launcher.h"
#include "backends/gpu/views.h"

namespace nearfield::gpu {

/// Scans for many queries on the tensor cores, without writing a score matrix.
///
/// The tiles of rows are visited in phases, each an even sample several times as dense as the one
/// before. In a phase, the *filter* estimates every score and lists those that reach their query's
/// *cut*; then *refine* raises each cut to what the k-th best so far guarantees. After the last
/// phase the few that are left are scored directly. A query whose list overflows, or whose
/// estimates cannot be trusted, is picked for a direct scan, which is always launched and usually
/// has nothing to do. So the host never has to look at anything.
///
/// Short codes are expanded to int8 values in scratch, some tiles at a time, so that all the
/// queries share that work.
///
/// `row_maps` selects the Hopper kernel. Needs k from 1 to kMostSelected, and no `allow` lists.
void scan_batch(Launcher& launcher, compute::Workspace& workspace, const ScanView& scan,
                const hopper::RowMaps* row_maps);

}  // namespace nearfield::gpu
