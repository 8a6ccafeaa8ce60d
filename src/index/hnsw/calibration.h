// Calibration measures a graph's recall, so that a search can ask for a recall instead of an ef.
//
// A sample of the stored rows serves as queries. A scan gives their true neighbours, and ever wider
// walks are compared with those. A linked row would be too easy a query: its walk finds the row
// itself, whose edges lead straight to its neighbours. So a large build *holds out* the sample, and
// links it after calibrating. In any other graph the sampled rows are *hidden*: they are not
// results, and have no edges while the walks run. A sampled row's copies are always hidden.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "compute/graph.h"
#include "compute/row_table.h"
#include "nearfield/index.h"
#include "runtime/call.h"

namespace nearfield::index {

/// Whether the graph has no recall curve, or has outgrown it. A graph that is too small for a walk
/// to beat a scan never needs one.
[[nodiscard]] bool is_calibration_due(const compute::Graph& graph);

/// How many rows a calibration samples.
[[nodiscard]] std::size_t sample_count(std::size_t rows, const Hnsw& settings);

struct CalibrationOptions {
  /// The sample, in random order: rows of the graph that have no edge from them or to them yet. If
  /// there are none, linked rows are sampled and hidden.
  std::span<const std::uint32_t> held_out{};
  /// Whether others may be reading the graph. If not, its lists may be changed for a while, and it
  /// must be dropped if calibration throws.
  bool is_shared = false;
};

/// Measures the curve of a graph of the table's first rows, at a few percent of the cost of
/// building it. The result is deterministic. Waits for the device.
[[nodiscard]] compute::RecallCurve calibrate(runtime::Call& call, const compute::RowTable& table,
                                             const compute::Graph& graph, const Hnsw& settings,
                                             const CalibrationOptions& options);

/// About the most memory that calibrating a new graph takes on a device.
[[nodiscard]] std::size_t calibration_scratch(std::size_t rows, std::size_t dim);

}  // namespace nearfield::index
