// The direct score on a GPU. Every kernel gets it from score_rows, so a query and a row have the
// same score, to the bit, whatever the batch.
//
// Each lane brings a row and leaves with its score. In between, the warp splits into teams of 8, 16
// or 32 lanes. A team reads its lanes' rows four at a time, with adjacent lanes on adjacent pieces:
// so four loads or more are in flight in each thread, and each piece of the query serves four rows.
#pragma once

#include <cmath>
#include <cstdint>

#include "backends/gpu/kernels/codes.cuh"
#include "backends/gpu/kernels/pieces.cuh"
#include "backends/gpu/views.h"
#include "compute/scoring.h"

namespace nearfield::gpu {

inline constexpr unsigned kRowsAtOnce = 4;

struct StoredRow {
  const std::byte* vector = nullptr;
  const float* norm = nullptr;

  /// For quantized rows only.
  [[nodiscard]] NEARFIELD_DEVICE compute::Factors factors() const {
    return *reinterpret_cast<const compute::Factors*>(norm);
  }
};

template <class Element = float>
NEARFIELD_DEVICE StoredRow locate(const TableView& table, std::uint32_t row) {
  if (row == compute::kNoRow) {
    return {};
  }
  const BlockView block = table.block_of_row(row);
  const std::uint32_t offset = row - block.first_row;
  return {block.vectors + offset * block.stride,
          block.norms + (kIsCode<Element> ? 2 : 1) * std::size_t{offset}};
}

/// The rows that a team reads side by side.
struct TeamRows {
  const std::byte* vectors[kRowsAtOnce];

  /// Calls `use(offset, pieces)` for each of this lane's pieces of the rows, in order. It loads
  /// kDepth pieces of each row at a time.
  template <bool kWide, unsigned kDepth, class Use>
  NEARFIELD_DEVICE void read(const ScanView& scan, Use use) const {
    const std::uint32_t row_bytes = scan.table.row_bytes;
    const std::uint32_t step = scan.lanes_per_row * kPieceBytes;
    NEARFIELD_NO_UNROLL
    for (std::uint32_t first = (lane_index() & (scan.lanes_per_row - 1)) * kPieceBytes;
         first < row_bytes; first += kDepth * step) {
      Piece pieces[kDepth][kRowsAtOnce];
      NEARFIELD_UNROLL
      for (unsigned row = 0; row < kRowsAtOnce; ++row) {
        NEARFIELD_UNROLL
        for (unsigned i = 0; i < kDepth; ++i) {
          const std::byte* address = vectors[row] + first + i * step;
          if (first + i * step < row_bytes) {
            pieces[i][row] =
                kWide ? load_streaming(address)
                      : load_narrow(address, row_bytes - first - i * step, scan.load_width);
          }
        }
      }
      NEARFIELD_UNROLL
      for (unsigned i = 0; i < kDepth; ++i) {
        if (first + i * step < row_bytes) {
          use(first + i * step, pieces[i]);
        }
      }
    }
  }
};

/// Calls `visit(rows, is_mine)` for each group of rows that the warp's teams read together.
/// `is_mine` tells the lanes whose rows they are. A lane with no row passes null.
template <class Visit>
NEARFIELD_DEVICE void for_team_rows(const ScanView& scan, const std::byte* vector, Visit visit) {
  const LaneMask present = ballot(vector != nullptr);
  if (present == 0) {
    return;
  }
  // An absent row is replaced by one that is read anyway, which keeps branches out of the loop.
  const auto own = reinterpret_cast<std::uint64_t>(vector);
  const std::uint64_t stand_in = shuffle(own, first_lane(present));
  const std::uint64_t address = vector != nullptr ? own : stand_in;
  const unsigned member = lane_index() & (scan.lanes_per_row - 1);
  NEARFIELD_NO_UNROLL
  for (unsigned first = 0; first < scan.lanes_per_row; first += kRowsAtOnce) {
    const bool is_mine = member - first < kRowsAtOnce;
    if (!any_lane(is_mine && vector != nullptr)) {
      continue;
    }
    TeamRows rows;
    NEARFIELD_UNROLL
    for (unsigned row = 0; row < kRowsAtOnce; ++row) {
      rows.vectors[row] =
          reinterpret_cast<const std::byte*>(shuffle(address, lane_index() - member + first + row));
    }
    visit(rows, is_mine);
  }
}

/// Adds one piece of each row to its sum with a query: of squared differences, or of products.
template <class Element, bool kDifferences>
NEARFIELD_DEVICE void add_pieces(const Piece (&rows)[kRowsAtOnce], const float* query,
                                 float (&sums)[kRowsAtOnce]) {
  NEARFIELD_UNROLL
  for (unsigned first = 0; first < kPieceElements<Element>; first += kPieceElements<float>) {
    const Piece query_piece = *reinterpret_cast<const Piece*>(query + first);
    NEARFIELD_UNROLL
    for (unsigned i = 0; i < kPieceElements<float>; ++i) {
      const float wanted = element_of<float>(query_piece, i);
      NEARFIELD_UNROLL
      for (unsigned row = 0; row < kRowsAtOnce; ++row) {
        const float value = element_of<Element>(rows[row], first + i);
        sums[row] = kDifferences ? fmaf(value - wanted, value - wanted, sums[row])
                                 : fmaf(value, wanted, sums[row]);
      }
    }
  }
}

/// The overload for int8 codes, which adds integer products with a target's values.
template <class Element, bool kDifferences>
NEARFIELD_DEVICE void add_pieces(const Piece (&rows)[kRowsAtOnce], const float* values,
                                 std::int32_t (&sums)[kRowsAtOnce]) {
  const Piece wanted = *reinterpret_cast<const Piece*>(values);
  NEARFIELD_UNROLL
  for (unsigned i = 0; i < 4; ++i) {
    NEARFIELD_UNROLL
    for (unsigned row = 0; row < kRowsAtOnce; ++row) {
      sums[row] = compute::add_product(rows[row].words[i], wanted.words[i], sums[row]);
    }
  }
}

/// Adds up each of the four sums across a team. Lane i gets the total of row i % 4: trading halves
/// of the sums takes three shuffles, where reducing each through the same two levels takes eight.
template <class Sum>
NEARFIELD_DEVICE Sum total_in_team(const Sum (&sums)[kRowsAtOnce], unsigned lanes) {
  const bool odd = (lane_index() & 1) != 0;
  const bool upper = (lane_index() & 2) != 0;
  const Sum low = (odd ? sums[1] : sums[0]) + shuffle_xor(odd ? sums[0] : sums[1], 1);
  const Sum high = (odd ? sums[3] : sums[2]) + shuffle_xor(odd ? sums[2] : sums[3], 1);
  Sum total = (upper ? high : low) + shuffle_xor(upper ? low : high, 2);
  NEARFIELD_UNROLL
  for (unsigned distance = kRowsAtOnce; distance < 32; distance *= 2) {
    if (distance < lanes) {
      total += shuffle_xor(total, distance);
    }
  }
  return total;
}

template <class Element, bool kWide, bool kDifferences, unsigned kDepth, unsigned kQueries>
NEARFIELD_DEVICE void add_rows(const ScanView& scan, const TeamRows& rows,
                               const float* const (&queries)[kQueries],
                               SumOf<Element> (&sums)[kQueries][kRowsAtOnce]) {
  rows.read<kWide, kWide ? kDepth : 1>(
      scan, [&](std::uint32_t offset, const Piece(&pieces)[kRowsAtOnce]) {
        NEARFIELD_UNROLL
        for (unsigned query = 0; query < kQueries; ++query) {
          const std::size_t at =
              kIsCode<Element> ? compute::kTermWords + offset / 4 : offset / sizeof(Element);
          add_pieces<Element, kDifferences>(pieces, queries[query] + at, sums[query]);
        }
      });
}

template <unsigned kDepth, unsigned kQueries>
NEARFIELD_DEVICE void score_codes(const ScanView& scan, std::uint32_t row,
                                  const float* const (&targets)[kQueries],
                                  float (&merits)[kQueries]) {
  const StoredRow stored = locate<Code>(scan.table, row);
  const bool reads_factors = stored.norm != nullptr && scan.table.metric != Metric::kHamming;
  const compute::Factors factors = reads_factors ? stored.factors() : compute::hamming_factors();
  std::int32_t products[kQueries] = {};
  if (scan.table.storage == Storage::kInt8) {
    for_team_rows(scan, stored.vector, [&](const TeamRows& rows, bool is_mine) {
      std::int32_t sums[kQueries][kRowsAtOnce] = {};
      add_rows<Code, true, false, kDepth>(scan, rows, targets, sums);
      NEARFIELD_UNROLL
      for (unsigned query = 0; query < kQueries; ++query) {
        const std::int32_t total = total_in_team(sums[query], scan.lanes_per_row);
        products[query] = is_mine ? total : products[query];
      }
    });
  } else if (stored.vector != nullptr) {
    NEARFIELD_NO_UNROLL
    for (unsigned query = 0; query < kQueries; ++query) {
      const std::int32_t product =
          multiply_short_code(scan.table, stored.vector, pick(targets, query));
      NEARFIELD_UNROLL
      for (unsigned i = 0; i < kQueries; ++i) {
        products[i] = i == query ? product : products[i];
      }
    }
  }
  NEARFIELD_UNROLL
  for (unsigned query = 0; query < kQueries; ++query) {
    merits[query] =
        compute::code_merit(scan.table.metric, products[query], factors, terms_of(targets[query]));
  }
}

/// The squared distance between a unit query and a row that `scale` brings to unit length. The
/// whole warp calls it, with the same arguments.
template <class Element>
NEARFIELD_DEVICE float squared_chord(const float* query, const Element* row, std::uint32_t dim,
                                     float scale) {
  float sum = 0;
  NEARFIELD_NO_UNROLL
  for (std::uint32_t col = lane_index(); col < dim; col += kWarpSize) {
    const float difference = fmaf(to_float(row[col]), scale, -query[col]);
    sum = fmaf(difference, difference, sum);
  }
  return sum_warp(sum);
}

/// The merit of this lane's row, given its float32 sum. `vector` is null in a lane without a row.
/// The whole warp calls it, with the same query.
template <class Element>
NEARFIELD_DEVICE float direct_merit(const TableView& table, const float* query,
                                    const std::byte* vector, float norm, float sum) {
  const bool is_sound = compute::sum_is_sound(table.metric, sum, norm);
  float merit = compute::merit_from_sum(table.metric, sum, norm);
  if (vector != nullptr && !is_sound) {
    merit = compute::wide_merit(table.metric, reinterpret_cast<const Element*>(vector), query,
                                table.dim);
  }
  if (table.metric != Metric::kCosine) {
    return merit;
  }
  const bool is_near =
      vector != nullptr && is_sound && merit >= compute::least_near_cosine(table.dim);
  for (LaneMask near = ballot(is_near); near != 0; near &= near - 1) {
    const unsigned lane = first_lane(near);
    const auto* row =
        reinterpret_cast<const Element*>(shuffle(reinterpret_cast<std::uint64_t>(vector), lane));
    const float chord = squared_chord(query, row, table.dim, 1 / shuffle(norm, lane));
    merit = lane == lane_index() ? compute::cosine_from_chord<Element>(chord) : merit;
  }
  return merit;
}

template <class Element, unsigned kDepth, unsigned kQueries>
NEARFIELD_DEVICE void score_floats(const ScanView& scan, std::uint32_t row,
                                   const float* const (&queries)[kQueries],
                                   float (&merits)[kQueries]) {
  const Metric metric = scan.table.metric;
  const StoredRow stored = locate(scan.table, row);
  const float norm = metric == Metric::kCosine && stored.norm != nullptr ? *stored.norm : 1.0F;
  const bool wide = scan.load_width == kPieceBytes;

  float totals[kQueries] = {};
  for_team_rows(scan, stored.vector, [&](const TeamRows& rows, bool is_mine) {
    float sums[kQueries][kRowsAtOnce] = {};
    if (metric == Metric::kEuclidean) {
      wide ? add_rows<Element, true, true, kDepth>(scan, rows, queries, sums)
           : add_rows<Element, false, true, kDepth>(scan, rows, queries, sums);
    } else {
      wide ? add_rows<Element, true, false, kDepth>(scan, rows, queries, sums)
           : add_rows<Element, false, false, kDepth>(scan, rows, queries, sums);
    }
    NEARFIELD_UNROLL
    for (unsigned query = 0; query < kQueries; ++query) {
      const float total = total_in_team(sums[query], scan.lanes_per_row);
      totals[query] = is_mine ? total : totals[query];
    }
  });

  NEARFIELD_UNROLL
  for (unsigned query = 0; query < kQueries; ++query) {
    merits[query] =
        direct_merit<Element>(scan.table, queries[query], stored.vector, norm, totals[query]);
  }
}

/// The merits of this lane's row, which may be kNoRow, for each query. The whole warp calls it,
/// with the same queries.
template <class Element, unsigned kDepth = 1, unsigned kQueries>
NEARFIELD_DEVICE void score_rows(const ScanView& scan, std::uint32_t row,
                                 const float* const (&queries)[kQueries],
                                 float (&merits)[kQueries]) {
  if constexpr (kIsCode<Element>) {
    score_codes<kDepth>(scan, row, queries, merits);
  } else {
    score_floats<Element, kDepth>(scan, row, queries, merits);
  }
}

}  // namespace nearfield::gpu
