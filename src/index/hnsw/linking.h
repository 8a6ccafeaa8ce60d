// Builds an HNSW graph, or links new rows into one, with a device's operations.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "compute/graph.h"
#include "compute/row_table.h"
#include "nearfield/index.h"
#include "runtime/call.h"

namespace nearfield::index {

/// When a segment that is being built links the rows that its graph lacks. Until they are linked,
/// every walk scores them.
enum class Linking : std::uint8_t {
  kIfDue,
  kIfFarBehind,  ///< Only if they are also more than an eighth of the linked ones.
  kNever,
};

/// The unlinked rows as a multiple of the most that are not worth linking.
[[nodiscard]] double linking_backlog(std::uint32_t linked, std::uint32_t rows);
[[nodiscard]] bool links_now(Linking linking, std::uint32_t linked, std::uint32_t rows);

/// A row that has a place in a graph, but no edge from it or to it.
struct LooseRow {
  std::uint32_t row;
  std::uint32_t level;
};

/// Returns a graph of all the table's rows: a copy of `old`, which covers the first ones or none,
/// with its `loose` rows and the others linked in. A large build is also calibrated; any other
/// keeps the old recall curve. Waits for the device.
[[nodiscard]] compute::Graph link_rows(runtime::Call& call, const compute::RowTable& table,
                                       const compute::Graph& old, std::span<const LooseRow> loose,
                                       const Hnsw& settings, const Progress& progress);

/// The most scratch that link_rows takes on a device for this many new rows.
[[nodiscard]] std::size_t linking_scratch(std::size_t rows, const Hnsw& settings);

}  // namespace nearfield::index
