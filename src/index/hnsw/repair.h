// Repairs the base layer of a graph that is not yet shared. Both repairs wait for the device.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "compute/graph.h"
#include "compute/row_table.h"
#include "runtime/call.h"

namespace nearfield::index {

/// The most walks to start at once. A modest thread leaves part of a GPU free for searches.
[[nodiscard]] std::size_t modest_step(const runtime::Call& call);

/// Searches for each of `rows`, which are distinct. A row that is not found gets an edge from its
/// *anchor*: the row at which the search ended.
void repair_paths(runtime::Call& call, const compute::RowTable& table, const compute::Graph& graph,
                  std::span<const std::uint32_t> rows);

/// Makes every row reachable from the entry point, by edges from the closest rows that are. Leaves
/// out the rows that are `held_out`, which have no edges.
void repair_reach(runtime::Call& call, const compute::RowTable& table, const compute::Graph& graph,
                  std::span<const std::uint32_t> held_out = {});

}  // namespace nearfield::index
