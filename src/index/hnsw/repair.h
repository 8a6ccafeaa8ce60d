// Repairs the base layer of a graph that is not yet shared. Both functions wait for the device.
#pragma once

#include <cstdint>
#include <span>

#include "compute/graph.h"
#include "compute/row_table.h"
#include "runtime/call.h"

namespace nearfield::index {

/// Searches for each of `rows`, which are distinct. A row that is not found gets an edge from its
/// *anchor*: the row at which the search ended.
void repair_paths(runtime::Call& call, const compute::RowTable& table, const compute::Graph& graph,
                  std::span<const std::uint32_t> rows);

/// Makes every row reachable from the entry point, by edges from the closest rows that are.
void repair_reach(runtime::Call& call, const compute::RowTable& table, const compute::Graph& graph);

}  // namespace nearfield::index
