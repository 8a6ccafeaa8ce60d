// The edges by which a graph on the host differs from an earlier one of fewer rows.
#pragma once

#include <cstddef>
#include <vector>

#include "compute/graph.h"
#include "store/frames.h"

namespace nearfield::index {

/// What a file that has one graph needs in order to have another.
class EdgeChanges {
 public:
  EdgeChanges(compute::Graph saved, compute::Graph graph, Cancellation& cancellation);

  [[nodiscard]] const compute::Graph& saved() const noexcept { return saved_; }
  [[nodiscard]] const compute::Graph& graph() const noexcept { return graph_; }

  /// Writes the changed edges, or a checkpoint if that is no larger.
  void write(store::FrameWriter& frames) const;

 private:
  compute::Graph saved_;
  compute::Graph graph_;
  std::vector<std::byte> payload_;  ///< Empty for a checkpoint.
};

/// Returns a copy of `graph` with the changes of a payload, or an empty one if they do not fit it
/// or leave a list unsound.
[[nodiscard]] compute::Graph read_edges(store::Payload payload, const compute::Graph& graph,
                                        const Hnsw& settings, std::size_t most_rows,
                                        Cancellation& cancellation);

}  // namespace nearfield::index
