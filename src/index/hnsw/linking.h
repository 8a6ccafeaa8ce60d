// Builds an HNSW graph, or links new rows into one, with a device's operations.
#pragma once

#include <cstddef>
#include <cstdint>

#include "compute/graph.h"
#include "compute/row_table.h"
#include "nearfield/index.h"
#include "runtime/call.h"

namespace nearfield::index {

/// Whether a graph of `linked` rows lags so far behind `rows` that the rest should be linked.
[[nodiscard]] bool is_due_for_linking(std::uint32_t linked, std::uint32_t rows);

/// Returns a graph of all the table's rows: a copy of `old`, which covers the first ones or none,
/// with the others linked in. Waits for the device.
[[nodiscard]] compute::Graph link_rows(runtime::Call& call, const compute::RowTable& table,
                                       const compute::Graph& old, const Hnsw& settings,
                                       const Progress& progress);

/// The most scratch that link_rows takes on a device for this many new rows.
[[nodiscard]] std::size_t linking_scratch(std::size_t rows, const Hnsw& settings);

}  // namespace nearfield::index
