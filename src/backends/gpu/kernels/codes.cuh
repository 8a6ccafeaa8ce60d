// Dot products of short codes (bit and pq) with a target. A row is only a few 16-byte pieces, so
// each lane reads the whole of its own, and the lanes beside it use the rest of each cache line.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/gpu/kernels/pieces.cuh"
#include "backends/gpu/views.h"

namespace nearfield::gpu {

NEARFIELD_DEVICE compute::TargetTerms terms_of(const float* target) {
  return *reinterpret_cast<const compute::TargetTerms*>(target);
}
NEARFIELD_DEVICE const Piece* values_of(const float* target) {
  return reinterpret_cast<const Piece*>(target + compute::kTermWords);
}

/// Calls `use(index, piece)` for each piece of a row, with several loads in flight.
template <class Use>
NEARFIELD_DEVICE void read_own_row(const TableView& table, const std::byte* vector, Use use) {
  constexpr unsigned kAtOnce = 3;
  const std::uint32_t count = table.row_bytes / kPieceBytes;
  NEARFIELD_NO_UNROLL
  for (std::uint32_t first = 0; first < count; first += kAtOnce) {
    Piece pieces[kAtOnce];
    NEARFIELD_UNROLL
    for (unsigned i = 0; i < kAtOnce; ++i) {
      pieces[i] = reinterpret_cast<const Piece*>(vector)[lesser(first + i, count - 1)];
    }
    NEARFIELD_UNROLL
    for (unsigned i = 0; i < kAtOnce; ++i) {
      if (first + i < count) {
        use(first + i, pieces[i]);
      }
    }
  }
}

/// The number of bits in which two pieces differ.
NEARFIELD_DEVICE std::uint32_t count_differences(Piece left, Piece right) {
  std::uint32_t count = 0;
  NEARFIELD_UNROLL
  for (unsigned i = 0; i < 4; ++i) {
    count += count_lanes(left.words[i] ^ right.words[i]);
  }
  return count;
}

NEARFIELD_DEVICE std::int32_t multiply_bits(const TableView& table, const std::byte* vector,
                                            const float* target) {
  const Piece* planes = values_of(target) + table.code.width / kPieceBytes;
  const std::uint32_t plane_pieces = table.row_bytes / kPieceBytes;
  std::uint32_t differences = 0;
  read_own_row(table, vector, [&](std::uint32_t index, const Piece& bits) {
    differences += count_differences(bits, planes[index]);
    if (table.code.planes() > 1) {
      NEARFIELD_UNROLL
      for (unsigned plane = 1; plane < compute::kPlanes; ++plane) {
        differences += count_differences(bits, planes[plane * plane_pieces + index]) << plane;
      }
    }
  });
  return table.code.planar_product(differences);
}

NEARFIELD_DEVICE std::int32_t multiply_centroids(const TableView& table, const std::byte* vector,
                                                 const float* target) {
  const compute::CodeView& code = table.code;
  const Piece* values = values_of(target);
  std::int32_t product = 0;
  if (code.subspace_words > 1) {
    NEARFIELD_NO_UNROLL
    for (std::uint32_t word = 0; word < code.words(); ++word) {
      product =
          compute::add_product(code.expand(vector, word), compute::word_at(values, word), product);
    }
    return product;
  }
  read_own_row(table, vector, [&](std::uint32_t index, const Piece& numbers) {
    NEARFIELD_UNROLL
    for (unsigned quarter = 0; quarter < 4; ++quarter) {
      const std::uint32_t first = 16 * index + 4 * quarter;
      if (first < code.words()) {
        const Piece wanted = values[first / 4];
        NEARFIELD_UNROLL
        for (unsigned i = 0; i < 4; ++i) {
          const std::uint32_t* centroid =
              code.centroids(first + i) + (numbers.words[quarter] >> 8 * i & 0xFFU);
          product = compute::add_product(load_global(centroid), wanted.words[i], product);
        }
      }
    }
  });
  return product;
}

NEARFIELD_DEVICE std::int32_t multiply_short_code(const TableView& table, const std::byte* vector,
                                                  const float* target) {
  return table.storage == Storage::kBit ? multiply_bits(table, vector, target)
                                        : multiply_centroids(table, vector, target);
}

}  // namespace nearfield::gpu
