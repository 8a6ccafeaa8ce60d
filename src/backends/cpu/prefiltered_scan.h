// The scan for batches: a GEMM prefilter rules out nearly all rows, and the rest are scored
// directly.
#pragma once

#include <cstddef>

#include "backends/cpu/scanner.h"
#include "compute/device.h"

namespace nearfield::cpu {

/// The most queries for one pass, which bounds its scratch and the length of its tasks.
[[nodiscard]] std::size_t most_prefiltered_queries(const compute::RowFormat& format);

/// Whether scan_prefiltered is likely to beat scoring every row directly.
[[nodiscard]] bool prefilter_pays(const Scanner& scanner);

/// Passes the scanner every row that is in its mask and may be a result.
void scan_prefiltered(Scanner& scanner, compute::Context context);

}  // namespace nearfield::cpu
