// A graph as the file has it.
#pragma once

#include "base/cancellation.h"
#include "compute/graph.h"
#include "store/tables.h"

namespace nearfield::index {

/// Replaces the tables' graph with one that is on the host, and may have no rows.
void write_graph(store::Tables& tables, const compute::Graph& graph);

/// On the host. It has no rows if the tables have no sound one.
[[nodiscard]] compute::Graph read_graph(const store::Tables& tables, const Hnsw& settings,
                                        Cancellation& cancellation);

}  // namespace nearfield::index
