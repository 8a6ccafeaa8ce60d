// Makes sketches, which may lag behind their rows: see compute::SketchProgress.
#pragma once

#include <cstddef>
#include <cstdint>

#include "compute/device.h"

namespace nearfield::cpu {

/// Makes sure that the first `rows` rows of a table are sketched, if it has a sketch.
void require_sketch(const compute::RowTable& table, std::uint32_t rows, compute::Context context);

/// Sketches as many more rows as a scan of so many `pairs` of a query and a row can afford, unless
/// another thread is at it. Returns how many of the table's first rows are sketched.
[[nodiscard]] std::uint32_t advance_sketch(const compute::RowTable& table, std::size_t pairs,
                                           compute::Context context);

}  // namespace nearfield::cpu
