// Writes a graph to a file's tables, and reads it back.
#pragma once

#include "base/cancellation.h"
#include "compute/graph.h"
#include "store/tables.h"

namespace nearfield::index {

/// Replaces the tables' graph with one that is on the host, and may have no rows.
void write_graph(store::Tables& tables, const compute::Graph& graph);

/// Returns a graph on the host. It has no rows if the tables' graph is missing or damaged.
[[nodiscard]] compute::Graph read_graph(const store::Tables& tables, const Hnsw& settings,
                                        Cancellation& cancellation);

}  // namespace nearfield::index
