// Reads from a graph's recall curve how wide a walk has to be.
#pragma once

#include <cstddef>
#include <optional>

#include "compute/graph.h"

namespace nearfield::index {

/// The least `ef` at which walks of the graph find this share of the true top k. Nothing if no walk
/// is known to, as for a graph that has not been calibrated.
[[nodiscard]] std::optional<std::size_t> ef_for_recall(const compute::Graph& graph, std::size_t k,
                                                       double recall);

/// The `ef` beyond which walks are not known to get any better. Without a curve, it is 1,000.
[[nodiscard]] std::size_t most_useful_ef(const compute::RecallCurve& curve);

}  // namespace nearfield::index
