#pragma once

#include "backends/gpu/batch/hopper/hopper.h"
#include "backends/gpu/launcher.h"
#include "backends/gpu/views.h"

namespace nearfield::gpu {

/// Exact top-k for many queries on the tensor cores, without writing a score matrix.
///
/// The tiles of rows are visited in phases, each an even sample several times as dense as the one
/// before.
/// 1. The *prefilter* estimates the phase's scores by a GEMM, and lists the rows that reach their
///    query's threshold, or *cut* (prefilter.cu or hopper/, and epilogue.cuh).
/// 2. After each phase, refine.cu raises each cut to what the k-th best so far guarantees.
/// 3. After the last phase, settle.cu reranks the few survivors by their direct scores.
/// 4. A query whose list overflows, or whose estimates cannot be trusted, is *picked* for a direct
///    scan. That is always launched and usually has nothing to do, so the host never has to wait
///    for an intermediate result.
///
/// If the table has a sketch and is large, steps 1 and 2 first run on that, in int8
/// (sketch_prefilter.cuh and sketch_refine.cu). They are then launched for the rows as well, but
/// have work only for the queries whose lists overflowed.
///
/// Short codes (pq and bit) are expanded to int8 values in scratch, some tiles at a time, so that
/// all the queries share that work (expand.cu).
///
/// A non-null `row_maps` selects the Hopper kernel. Needs k from 1 to kMostSelected, and no `allow`
/// lists.
void scan_batch(Launcher& launcher, compute::Workspace& workspace, const ScanView& scan,
                const hopper::RowMaps* row_maps);

}  // namespace nearfield::gpu
