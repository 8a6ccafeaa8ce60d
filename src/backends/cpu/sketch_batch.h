// What the kernels take of the sketches of compute/sketch.h.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "backends/cpu/row_batch.h"
#include "compute/graph.h"
#include "compute/sketch.h"

namespace nearfield::cpu {

/// Where a row's sketch is. Those of a block's later rows follow each part.
struct SketchPlace {
  std::byte* high;
  std::byte* low;
  compute::SketchFactors* factors;

  /// The place of the block's first row.
  [[nodiscard]] static SketchPlace of(const compute::Block& block, std::uint32_t dim) {
    const compute::SketchLayout layout(dim, block.sketch_capacity);
    std::byte* memory = block.sketch.address();
    return {memory + layout.high, memory + layout.low,
            reinterpret_cast<compute::SketchFactors*>(memory + layout.factors)};
  }

  [[nodiscard]] SketchPlace after(std::size_t rows, std::size_t plane_bytes) const noexcept {
    return {high + rows * plane_bytes, low + rows * plane_bytes, factors + rows};
  }
};

/// The sketches of scattered rows.
struct SketchBatch {
  static constexpr std::size_t kCapacity = compute::kMostDegree;

  std::size_t size = 0;
  std::array<SketchPlace, kCapacity> places;
  std::array<std::uint32_t, kCapacity> numbers;
};

/// A query that has been rounded to a target.
struct SketchQuery {
  compute::SketchTarget terms;
  const std::int8_t* values;  ///< `2 * plane_bytes(dim)` of them.
  std::uint32_t dim;
};

/// The test that the *sift* kernels apply. A row that passes is a *survivor*.
struct Sieve {
  const SketchQuery* query;
  compute::SketchCut cut;
};

/// Coarse sketches that are packed for products with many queries. The arrays are aligned to
/// kCacheLine.
struct SketchTile {
  /// The rows are padded to a multiple of this, whatever the instruction set.
  static constexpr std::size_t kRowStep = 32;
  static constexpr std::size_t kMostRows = 192;
  /// How many queries are sifted at once.
  static constexpr std::size_t kQueries = 4;

  [[nodiscard]] static std::size_t bytes_for(std::size_t rows, std::uint32_t dim) noexcept {
    return round_up(rows, kRowStep) * 2 * compute::plane_bytes(dim);
  }

  alignas(kCacheLine) std::array<float, kMostRows> scales;
  alignas(kCacheLine) std::array<float, kMostRows> errors;
  alignas(kCacheLine) std::array<float, kMostRows> terms;  ///< As SketchCut::term.
  std::uint8_t* nibbles;                                   ///< Has bytes_for(rows, dim) bytes.
  std::size_t rows;
};

/// The positions in a tile of one query's survivors.
struct TileSurvivors {
  std::size_t size;
  std::array<std::uint32_t, SketchTile::kMostRows> positions;
};

}  // namespace nearfield::cpu
