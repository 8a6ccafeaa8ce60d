// MaxSim on a GPU. Bounds come from the GEMM of a batch scan, whose epilogue keeps the best
// estimate of each vector in each document. A second kernel sums those *maxima* for each query.
// The documents go in steps, so that the maxima stay in the cache.
#pragma once

#include <cstdint>

#include "backends/gpu/batch/hopper/hopper.h"
#include "backends/gpu/batch/prefilter.h"

namespace nearfield::gpu {

/// One step's documents, and their maxima.
struct MaximaView {
  const std::uint32_t* owners;  ///< Each row's document; kNoRow if that is masked.
  std::uint32_t first_document;
  std::uint32_t documents;
  /// For each of the documents, a word for each vector: the high half of its best estimate's key,
  /// or 0 before there is any.
  std::uint32_t* maxima;
};

/// Raises the maxima by the rows of the phase's tiles.
void raise_maxima_portably(Launcher& launcher, const PrefilterArgs& args, const MaximaView& step);

namespace hopper {
void raise_maxima(Launcher& launcher, const PrefilterArgs& args, const MaximaView& step,
                  const RowMaps& row_maps);
}  // namespace hopper

void run_maxsim(Launcher& launcher, compute::Workspace& workspace, const compute::MaxSimArgs& args);

}  // namespace nearfield::gpu
