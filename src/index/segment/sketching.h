// Decides whether a segment's rows get a sketch (see compute/sketch.h), and makes it.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "index/segment/block.h"
#include "runtime/call.h"

namespace nearfield::index {

/// Whether so many rows are to have a sketch, on a device that has the memory for it.
[[nodiscard]] bool wants_sketch(const compute::RowFormat& format, std::size_t rows) noexcept;

/// The size of the sketch for a block of `capacity` rows.
[[nodiscard]] inline std::size_t sketch_bytes(const compute::RowFormat& format,
                                              std::size_t capacity) noexcept {
  return compute::SketchLayout(format.dim, capacity).bytes;
}

/// A sketch depends on the rows alone, and not on the batches that they came in. So it is never
/// saved, and a corpus that is loaded gives the results that it gave before.
struct Sketching {
  /// Gives each of the blocks' `views` its sketch, if one is wanted and fits. Throws kOutOfMemory
  /// only if the format insists on it.
  void apply(runtime::Call& call, const compute::RowFormat& format, std::span<const Block> blocks,
             std::span<compute::Block> views) const;

  /// Optional: a table of the first rows, in the same blocks. Its sketch is extended in place.
  std::shared_ptr<const compute::RowTable> base{};
  std::size_t reserved_bytes = 0;  ///< Memory that the segment has yet to take, for its graph.
  /// How many of the first rows its graph will have. Unless the format insists on a sketch, the CPU
  /// sketches only those now, and leaves the others to its scans.
  std::size_t linked_rows = 0;
};

}  // namespace nearfield::index
