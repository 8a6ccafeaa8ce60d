// An HNSW graph's settings and memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "base/cancellation.h"
#include "compute/device.h"
#include "nearfield/index.h"

namespace nearfield::index {

/// The settings that `choice` stands for; nothing for a flat index. Throws kInvalidArgument for one
/// that is out of range.
[[nodiscard]] std::optional<Hnsw> graph_settings(const IndexChoice& choice);

/// Allocates a graph that has no layers yet. Its memory is uninitialised.
[[nodiscard]] compute::Graph allocate_graph(compute::Device& device,
                                            const compute::GraphShape& shape);

/// The expected size of a graph of this many rows. The true size depends on their random levels.
[[nodiscard]] std::size_t expected_graph_bytes(std::size_t rows, const Hnsw& settings);

/// Copies a graph to another device, and waits. Returns `graph` itself if the devices are the same.
[[nodiscard]] compute::Graph move_graph(const compute::Graph& graph, compute::Device& from,
                                        compute::Device& to, Cancellation& cancellation);

}  // namespace nearfield::index
