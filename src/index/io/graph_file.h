// Writes a graph to a file's frame, and reads it back.
#pragma once

#include <cstdint>

#include "base/cancellation.h"
#include "compute/graph.h"
#include "store/frames.h"

namespace nearfield::index {

/// The graph is on the host, and may have no rows.
void write_graph(store::FrameWriter& frames, const compute::Graph& graph);

/// Returns the last graph, on the host. It has no rows if it is missing, is damaged, or has more
/// than `most_rows`.
[[nodiscard]] compute::Graph read_graph(const store::Changes& changes, const Hnsw& settings,
                                        std::size_t most_rows, Cancellation& cancellation);

}  // namespace nearfield::index
