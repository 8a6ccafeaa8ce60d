// A graph in a file: a checkpoint of all of it, and then the edges that have changed since. All
// these graphs are on the host.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "compute/graph.h"
#include "store/frames.h"

namespace nearfield::index {

/// What both kinds of frame start with.
struct GraphDescription {
  [[nodiscard]] static GraphDescription of(const compute::Graph& graph) {
    return {graph.shape, graph.layers, graph.entries};
  }
  /// Whether a graph with these settings, of at most `most_rows`, could be like this.
  [[nodiscard]] bool is_possible(const Hnsw& settings, std::size_t most_rows) const noexcept;

  compute::GraphShape shape;
  std::uint32_t layers;
  std::array<std::uint32_t, compute::kMostLayers> entries;
};

/// Writes a checkpoint. An empty graph says that there is none.
void write_graph(store::FrameWriter& frames, const compute::Graph& graph);

/// Writes the graph's recall curve, if it has one. It follows a checkpoint or an edges frame.
void write_curve(store::FrameWriter& frames, const compute::Graph& graph);

/// The file's graph after `changes`, given that it was `before`. It is empty if the file has none,
/// or if that is damaged, has other settings or has more than `most_rows`.
[[nodiscard]] compute::Graph read_graph(const store::Changes& changes, const compute::Graph& before,
                                        const Hnsw& settings, std::size_t most_rows,
                                        Cancellation& cancellation);

}  // namespace nearfield::index
