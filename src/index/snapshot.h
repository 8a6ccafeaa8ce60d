#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "compute/device.h"
#include "index/extent.h"
#include "index/row_map.h"
#include "nearfield/index.h"
#include "runtime/call.h"

namespace nearfield::detail {

/// Rows on one device, numbered from 0, with their index. Immutable once it is shared.
struct Snapshot {
  /// Numbers the blocks in order, and makes them searchable once the call's queue gets there.
  Snapshot(runtime::Call& call, const compute::RowFormat& format, index::Stretches blocks);

  [[nodiscard]] const compute::RowFormat& format() const noexcept { return table->format(); }
  [[nodiscard]] std::uint32_t rows() const noexcept { return table->rows(); }
  /// What it keeps alive on its device, but for adopted arrays.
  [[nodiscard]] std::size_t bytes() const noexcept;
  [[nodiscard]] index::Stretches stretches() const;

  compute::Device* device;
  std::vector<std::shared_ptr<index::Extent>> extents;  ///< One for each block of the table.
  std::shared_ptr<const compute::RowTable> table;
  std::optional<Hnsw> hnsw;  ///< Nothing for a flat index.
  compute::Graph graph;      ///< Of the first rows. A few more may be waiting to be linked.
  compute::EventPtr ready;   ///< The end of its construction, which every call waits for.
};

}  // namespace nearfield::detail

namespace nearfield::index {

using SnapshotPtr = std::shared_ptr<const detail::Snapshot>;

/// A snapshot of rows and a graph that are on the device already. It links nothing.
[[nodiscard]] SnapshotPtr make_snapshot(compute::Device& device, const compute::RowFormat& format,
                                        Stretches stretches, const std::optional<Hnsw>& hnsw = {},
                                        compute::Graph graph = {});

/// The same rows and graph on another device.
[[nodiscard]] SnapshotPtr copy_snapshot(const detail::Snapshot& snapshot, compute::Device& target,
                                        Cancellation& cancellation);

/// Throws for the first bad row among those that a snapshot has adopted.
void validate_adopted(const detail::Snapshot& snapshot, std::optional<Stream> stream,
                      Cancellation& cancellation);

/// Some or all of a corpus's rows.
struct Piece {
  SnapshotPtr snapshot{};
  RowMap rows{};
};
using Pieces = std::span<const Piece>;

}  // namespace nearfield::index
