// Multiplies one target with the sketches of any rows.
//
// Each lane brings a row and leaves with its product. In between, every four lanes read their four
// rows together, with adjacent lanes on adjacent pieces.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/gpu/kernels/scoring.cuh"
#include "compute/sketch.h"

namespace nearfield::gpu {

inline constexpr std::uint32_t kNibbles = 0x0F0F'0F0F;
/// The bytes of a row's plane that its four lanes read at once.
inline constexpr std::uint32_t kQuadBytes = kRowsAtOnce * kPieceBytes;

/// A streaming load fetches a whole cache line, and does not keep it.
NEARFIELD_DEVICE Piece load_piece(const std::byte* address, bool streams) {
  return streams ? load_streaming(address) : load_global(reinterpret_cast<const Piece*>(address));
}

NEARFIELD_DEVICE compute::SketchFactors load_factors(const compute::SketchFactors* factors) {
  const auto* words = reinterpret_cast<const std::uint32_t*>(factors);
  return {load_global(words), bits_as<float>(load_global(words + 1)),
          bits_as<float>(load_global(words + 2))};
}

/// Where a row's sketch is. All null for kNoRow.
struct SketchedRow {
  const std::byte* high = nullptr;
  const std::byte* low = nullptr;
  const compute::SketchFactors* factors = nullptr;

  [[nodiscard]] NEARFIELD_DEVICE compute::SketchFactors load_factors() const {
    return factors != nullptr ? gpu::load_factors(factors) : compute::SketchFactors{};
  }
};

NEARFIELD_DEVICE SketchedRow locate_sketch(const TableView& table, std::uint32_t row) {
  if (row == compute::kNoRow) {
    return {};
  }
  const BlockView block = table.block_of_row(row);
  const std::size_t offset = row - block.first_row;
  return {block.high + offset * table.plane_bytes, block.low + offset * table.plane_bytes,
          block.factors + offset};
}

/// Rounds a query to a target, and calls `store(col, integer)` for each column of that, padding
/// included. The whole warp calls it.
template <class Store>
NEARFIELD_DEVICE compute::SketchTarget round_target(const TableView& table, const float* query,
                                                    Store store) {
  using compute::TargetRounder;
  float largest = 0;
  for_lane_columns(
      table.dim,
      [&](std::size_t col) {
        return col < table.dim
                   ? TargetRounder::residual(table.metric, query[col], table.centre[col])
                   : 0.0F;
      },
      [&](std::size_t /*col*/, float value) { largest = fmaxf(largest, fabsf(value)); });
  largest = reduce_warp(largest, [](float left, float right) { return fmaxf(left, right); });

  TargetRounder rounder = TargetRounder::for_query(largest, table.dim);
  for (std::uint32_t col = lane_index(); col < 2 * table.plane_bytes; col += kWarpSize) {
    store(col, rounder.round(table.metric, col < table.dim ? query[col] : 0.0F, table.centre[col]));
  }
  rounder.sum = sum_warp(rounder.sum);
  rounder.squares = sum_warp(rounder.squares);
  rounder.error = sum_warp(rounder.error);
  rounder.offset = sum_warp(rounder.offset);
  rounder.centre_squares = sum_warp(rounder.centre_squares);
  return rounder.target(table.metric, table.dim);
}

/// A target in shared memory: its terms, and then its integers. kDepth pieces of each row are in
/// flight at once. If kStreams, the rows' neighbours in memory are about to be read too.
template <unsigned kDepth, bool kStreams>
class SharedTarget {
 public:
  NEARFIELD_DEVICE SharedTarget(const TableView& table, std::uint32_t offset)
      : table_(table), offset_(offset) {}

  /// The whole block calls this, after a barrier. It ends with one.
  NEARFIELD_DEVICE void aim_at(const float* query) const {
    if (warp_index() == 0) {
      auto* integers = shared_at<std::int8_t>(first_half());
      const compute::SketchTarget rounded = round_target(
          table_, query, [&](std::uint32_t col, std::int8_t value) { integers[col] = value; });
      if (lane_index() == 0) {
        *shared_at<compute::SketchTarget>(offset_) = rounded;
      }
    }
    sync_block();
  }

  [[nodiscard]] NEARFIELD_DEVICE const compute::SketchTarget& terms() const {
    return *shared_at<compute::SketchTarget>(offset_);
  }

  /// The products with the nibbles of this lane's row, which may be null. The whole warp calls
  /// them.
  [[nodiscard]] NEARFIELD_DEVICE std::int32_t multiply_high(const std::byte* row) const {
    return multiply(row, first_half(), first_half() + table_.plane_bytes);
  }
  [[nodiscard]] NEARFIELD_DEVICE std::int32_t multiply_low(const std::byte* row) const {
    return multiply(row, first_half() + table_.plane_bytes, first_half());
  }

 private:
  [[nodiscard]] NEARFIELD_DEVICE std::uint32_t first_half() const {
    return offset_ + sizeof(compute::SketchTarget);
  }

  /// `upper` and `lower` are where the integers for each byte's two nibbles start.
  [[nodiscard]] NEARFIELD_DEVICE std::int32_t multiply(const std::byte* own, std::uint32_t upper,
                                                       std::uint32_t lower) const {
    const LaneMask present = ballot(own != nullptr);
    if (present == 0) {
      return 0;
    }
    // An absent row is replaced by one that is read anyway, which keeps branches out of the loop.
    const std::uint64_t stand_in =
        shuffle(reinterpret_cast<std::uint64_t>(own), first_lane(present));
    const std::uint64_t address = own != nullptr ? reinterpret_cast<std::uint64_t>(own) : stand_in;
    const unsigned member = lane_index() % kRowsAtOnce;
    const std::byte* rows[kRowsAtOnce];
    NEARFIELD_UNROLL
    for (unsigned row = 0; row < kRowsAtOnce; ++row) {
      rows[row] = reinterpret_cast<const std::byte*>(shuffle(address, lane_index() - member + row));
    }
    std::int32_t sums[kRowsAtOnce] = {};
    NEARFIELD_NO_UNROLL
    for (std::uint32_t first = member * kPieceBytes; first < table_.plane_bytes;
         first += kDepth * kQuadBytes) {
      Piece pieces[kDepth][kRowsAtOnce];
      NEARFIELD_UNROLL
      for (unsigned i = 0; i < kDepth; ++i) {
        const std::uint32_t at = first + i * kQuadBytes;
        NEARFIELD_UNROLL
        for (unsigned row = 0; row < kRowsAtOnce; ++row) {
          if (i == 0 || at < table_.plane_bytes) {
            pieces[i][row] = load_piece(rows[row] + at, kStreams);
          }
        }
      }
      NEARFIELD_UNROLL
      for (unsigned i = 0; i < kDepth; ++i) {
        if (const std::uint32_t at = first + i * kQuadBytes; i == 0 || at < table_.plane_bytes) {
          add_nibbles(pieces[i], *shared_at<Piece>(upper + at), *shared_at<Piece>(lower + at),
                      sums);
        }
      }
    }
    return total_in_team(sums, kRowsAtOnce);
  }

  NEARFIELD_DEVICE static void add_nibbles(const Piece (&rows)[kRowsAtOnce], Piece upper,
                                           Piece lower, std::int32_t (&sums)[kRowsAtOnce]) {
    NEARFIELD_UNROLL
    for (unsigned i = 0; i < 4; ++i) {
      NEARFIELD_UNROLL
      for (unsigned row = 0; row < kRowsAtOnce; ++row) {
        const std::uint32_t word = rows[row].words[i];
        sums[row] = compute::add_product(word >> 4 & kNibbles, upper.words[i], sums[row]);
        sums[row] = compute::add_product(word & kNibbles, lower.words[i], sums[row]);
      }
    }
  }

  const TableView& table_;
  std::uint32_t offset_;
};

/// The shared memory that a SharedTarget takes.
inline std::uint32_t shared_target_bytes(const TableView& table) {
  return sizeof(compute::SketchTarget) + 2 * table.plane_bytes;
}

}  // namespace nearfield::gpu
