// An HNSW graph over the first rows of a table, in the layout that every back end uses.
//
// Every row is in layer 0, the base, and a row of level l also in the upper layers 1 to l. In each
// it has an adjacency list of a fixed length: its neighbours, padded with kNoRow.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/portable.h"
#include "compute/buffer.h"
#include "compute/ranking.h"
#include "nearfield/index.h"

namespace nearfield::compute {

inline constexpr std::uint32_t kMostLayers = 16;
inline constexpr std::uint32_t kMostDegree = 2 * kMaxM;

/// A graph as device addresses, for kernels.
struct GraphView {
  std::uint32_t* base;
  std::uint32_t* upper;
  const std::uint32_t* starts;
  std::uint32_t rows;
  std::uint32_t m;
  std::uint32_t layers;
  std::array<std::uint32_t, kMostLayers> entries;

  [[nodiscard]] NEARFIELD_PORTABLE std::uint32_t degree(std::uint32_t layer) const {
    return layer == 0 ? 2 * m : m;
  }
  [[nodiscard]] NEARFIELD_PORTABLE std::uint32_t level(std::uint32_t row) const {
    return starts[row + 1] - starts[row];
  }
  /// A row's adjacency list. `row` must be in the layer.
  [[nodiscard]] NEARFIELD_PORTABLE std::uint32_t* list(std::uint32_t layer,
                                                       std::uint32_t row) const {
    return layer == 0 ? base + std::size_t{row} * 2 * m
                      : upper + (std::size_t{starts[row]} + layer - 1) * m;
  }
};

/// How large a graph is.
struct GraphShape {
  std::uint32_t rows = 0;
  std::uint32_t m = 0;
  std::uint32_t upper_lists = 0;  ///< The sum of the rows' levels.

  [[nodiscard]] std::size_t base_bytes() const noexcept {
    return std::size_t{rows} * 2 * m * sizeof(std::uint32_t);
  }
  [[nodiscard]] std::size_t upper_bytes() const noexcept {
    return std::size_t{upper_lists} * m * sizeof(std::uint32_t);
  }
  [[nodiscard]] std::size_t starts_bytes() const noexcept {
    return (std::size_t{rows} + 1) * sizeof(std::uint32_t);
  }
  [[nodiscard]] std::size_t bytes() const noexcept {
    return base_bytes() + upper_bytes() + starts_bytes();
  }
};

/// How many of the true neighbours a graph's walks miss, as index/hnsw/calibration.h measures it.
struct RecallCurve {
  /// Three beam widths to a decade.
  static constexpr std::array<std::uint32_t, 9> kEfs{10, 22, 47, 100, 215, 464, 1000, 2154, 4642};
  static constexpr std::array<std::uint32_t, 2> kKs{10, 100};
  using Misses = std::array<float, kEfs.size()>;

  std::uint32_t rows = 0;  ///< The graph's rows when it was measured; 0 if it never was.
  /// For each k and ef: one minus the recall. It is above 0 and at most 1, and never rises with ef.
  std::array<Misses, kKs.size()> misses{};
};

/// Once it belongs to a segment, a graph never changes, and every row can be reached from the
/// base's entry along the base's edges. No list has a duplicate or a self-loop.
struct Graph {
  GraphShape shape{};
  Buffer memory{};           ///< Holds base(), upper() and starts(). Empty without rows.
  std::uint32_t layers = 0;  ///< One more than the highest level; 0 without rows.
  std::array<std::uint32_t, kMostLayers> entries{};  ///< A row of each layer, where walks start.
  RecallCurve curve{};

  [[nodiscard]] Buffer base() const { return memory.slice(0, shape.base_bytes()); }
  /// The upper layers' lists: row after row, each with its lists from layer 1 up.
  [[nodiscard]] Buffer upper() const {
    return memory.slice(shape.base_bytes(), shape.upper_bytes());
  }
  /// The prefix sum of the rows' levels, rows + 1 long: where each row's lists start in upper().
  [[nodiscard]] Buffer starts() const {
    return memory.slice(shape.base_bytes() + shape.upper_bytes(), shape.starts_bytes());
  }

  [[nodiscard]] GraphView view() const {
    return {base().address<std::uint32_t>(),
            upper().address<std::uint32_t>(),
            starts().address<std::uint32_t>(),
            shape.rows,
            shape.m,
            layers,
            entries};
  }
};

/// An edge as one integer. In ascending order, those from one row are adjacent.
using Edge = std::uint64_t;
inline constexpr Edge kNoEdge = ~Edge{0};

NEARFIELD_PORTABLE Edge make_edge(std::uint32_t from, std::uint32_t to) {
  return Edge{from} << 32 | to;
}
NEARFIELD_PORTABLE std::uint32_t origin_of(Edge edge) {
  return static_cast<std::uint32_t>(edge >> 32);
}
NEARFIELD_PORTABLE std::uint32_t target_of(Edge edge) { return static_cast<std::uint32_t>(edge); }

}  // namespace nearfield::compute
