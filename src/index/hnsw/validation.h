// Checks what compute::Graph promises, for a graph on the host that came from a file. A crafted
// file can have right checksums.
#pragma once

#include <cstdint>

#include "base/cancellation.h"
#include "compute/graph.h"

namespace nearfield::index {

/// Whether the rows' levels agree with the shape, and the entry points with the levels. The other
/// two checks need that.
[[nodiscard]] bool has_sound_levels(const compute::Graph& whole);

/// Whether a row's neighbour lists have only other rows of their layer, each once, and then only
/// padding.
[[nodiscard]] bool has_sound_lists(const compute::GraphView& graph, std::uint32_t row);

/// Whether all rows have sound lists, and can be reached from the base layer's entry point.
[[nodiscard]] bool can_be_walked(const compute::Graph& whole, Cancellation& cancellation);

}  // namespace nearfield::index
