// Takes rows out of a graph, at a small part of the cost of building another.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/cancellation.h"
#include "compute/graph.h"
#include "index/hnsw/linking.h"

namespace nearfield::index {

/// A graph that must go through link_rows before it is walked.
struct MendedGraph {
  compute::Graph graph{};
  std::vector<LooseRow> loose{};
};

/// Returns the graph of the ascending `kept` rows, numbered anew. It is empty if so few are kept
/// that a new one is better. Both graphs are on the host.
[[nodiscard]] MendedGraph mend_graph(const compute::Graph& old, std::span<const std::uint32_t> kept,
                                     Cancellation& cancellation);

}  // namespace nearfield::index
