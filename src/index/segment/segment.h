#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "index/segment/block.h"
#include "index/segment/sketching.h"
#include "nearfield/index.h"
#include "runtime/call.h"

namespace nearfield::index {

/// Rows on one device, numbered from 0, and their graph. Immutable once it is shared.
struct Segment {
  /// The rows can be searched once the call's queue has passed this point.
  /// With `sketching`, they get a sketch if their format asks for one.
  Segment(runtime::Call& call, compute::RowFormat row_format, Blocks row_blocks,
          const std::optional<Sketching>& sketching = {});

  /// The device memory that the segment keeps alive, not counting adopted arrays.
  [[nodiscard]] std::size_t bytes() const noexcept;
  /// The part of that which is its sketch.
  [[nodiscard]] std::size_t sketch_bytes() const noexcept;

  compute::Device* device;
  compute::RowFormat format;
  std::uint32_t rows = 0;
  Blocks blocks;
  bool needs_verifying = false;  ///< Whether some rows may be unverified: see verification.h.
  std::shared_ptr<const compute::RowTable> table;  ///< The blocks, as kernels find them.
  std::optional<Hnsw> hnsw;                        ///< Nothing for a flat index.
  compute::Graph graph;     ///< Covers the first rows. A few more may be waiting to be linked.
  compute::EventPtr ready;  ///< The end of its construction, which every call waits for.
};

using SegmentPtr = std::shared_ptr<const Segment>;

/// Makes a segment of blocks and a graph that are already on `device`. Links and sketches no rows.
[[nodiscard]] SegmentPtr make_segment(compute::Device& device, const compute::RowFormat& format,
                                      Blocks blocks, const std::optional<Hnsw>& hnsw = {},
                                      compute::Graph graph = {});

/// The same rows and graph, with a sketch if their format asks for one and it fits.
[[nodiscard]] SegmentPtr with_sketch(const Segment& segment);

/// Copies a segment's rows and graph to another device.
[[nodiscard]] SegmentPtr copy_segment(const Segment& segment, compute::Device& target,
                                      Cancellation& cancellation);

}  // namespace nearfield::index
