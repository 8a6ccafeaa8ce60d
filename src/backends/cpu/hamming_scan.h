// Scans packed bits for a batch of queries.
#pragma once

#include "backends/cpu/scanner.h"

namespace nearfield::cpu {

/// Whether the metric is Hamming, and there are enough queries to make up for transposing the rows.
[[nodiscard]] bool bit_tiles_pay(const Scanner& scanner) noexcept;

void scan_bit_tiles(Scanner& scanner, compute::Context context);

}  // namespace nearfield::cpu
