// Takes rows out of a graph, at a small part of the cost of building another.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "compute/graph.h"
#include "index/hnsw/linking.h"

namespace nearfield::index {

/// A graph that must go through link_rows before it is walked.
struct MendedGraph {
  compute::Graph graph{};
  std::vector<LooseRow> loose{};
};

/// Returns the graph of the ascending `kept` rows, which are the table's. It is empty if so few are
/// kept that a new one is better. The call is on the CPU.
[[nodiscard]] MendedGraph mend_graph(runtime::Call& call, const compute::RowTable& table,
                                     const compute::Graph& old,
                                     std::span<const std::uint32_t> kept);

}  // namespace nearfield::index
