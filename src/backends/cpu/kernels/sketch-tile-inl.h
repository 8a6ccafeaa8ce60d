// The integer GEMM that tests a tile of sketches for a few queries at once.
//
// A tile is made of groups of kSketchGroupRows rows. A group has the high plane, and then the low
// one, with a byte for each nibble: the first four elements of every row, then the next four, and
// so on. So a 32-bit lane belongs to one row, and is multiplied by a word of the target.
#if defined(NEARFIELD_CPU_SKETCH_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NEARFIELD_CPU_SKETCH_TILE_INL_H
#undef NEARFIELD_CPU_SKETCH_TILE_INL_H
#else
#define NEARFIELD_CPU_SKETCH_TILE_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "backends/cpu/kernels.h"
#include "backends/cpu/kernels/integers-inl.h"
#include "backends/cpu/kernels/sketch-inl.h"
#include "backends/cpu/kernels/vectors-inl.h"
#include "base/elements.h"
#include "compute/sketch.h"

HWY_BEFORE_NAMESPACE();
namespace nearfield::cpu::HWY_NAMESPACE {

inline constexpr std::size_t kSketchGroupVectors = 2;
inline constexpr std::size_t kSketchGroupRows = kSketchGroupVectors * kLanes;
static_assert(SketchTile::kRowStep % kSketchGroupRows == 0);

using GroupPlanes = std::array<const std::byte*, kSketchGroupRows>;
using TileTargets = std::array<const std::int8_t*, SketchTile::kQueries>;
/// A product for each query and each row of a group.
using GroupProducts = std::array<std::array<std::int32_t, kSketchGroupRows>, SketchTile::kQueries>;

/// Transposes one plane of a group's rows, and parts its nibbles.
HWY_INLINE void pack_plane(const GroupPlanes& rows, std::size_t bytes, std::uint8_t* highs,
                           std::uint8_t* lows) {
  for (std::size_t row = 0; row < kSketchGroupRows; ++row) {
    HWY_UNROLL(4)
    for (std::size_t i = 0; i < bytes; i += 4) {
      std::memcpy(lows + i * kSketchGroupRows + 4 * row, rows[row] + i, 4);
    }
  }
  const hn::ScalableTag<std::uint8_t> packed;
  for (std::size_t i = 0; i < bytes * kSketchGroupRows; i += hn::Lanes(packed)) {
    const auto pairs = hn::Load(packed, lows + i);
    hn::Store(hn::ShiftRight<4>(pairs), packed, highs + i);
    hn::Store(hn::And(pairs, hn::Set(packed, 0x0F)), packed, lows + i);
  }
}

/// The bytes from one group to the next.
HWY_INLINE std::size_t group_bytes(const SketchTile& tile, std::size_t plane_bytes) {
  return (tile.precision == Precision::kFine ? 4 : 2) * plane_bytes * kSketchGroupRows;
}

inline void pack_sketches(const compute::RowFormat& format, const SketchBatch& rows,
                          SketchTile& tile) {
  const std::size_t bytes = compute::plane_bytes(format.dim);
  const std::size_t half = bytes * kSketchGroupRows;
  const float unit = compute::SketchFactors::error_unit(format.dim);
  tile.rows = rows.size;
  std::uint8_t* group = tile.nibbles;
  for (std::size_t first = 0; first < rows.size; first += kSketchGroupRows) {
    GroupPlanes high;
    GroupPlanes low;
    for (std::size_t row = 0; row < kSketchGroupRows; ++row) {
      // Copies of the last row pad the tile.
      const SketchPlace& place = rows.places[std::min(first + row, rows.size - 1)];
      const compute::SketchRow terms = place.factors->at(tile.precision, unit);
      high[row] = place.high;
      low[row] = place.low;
      tile.scales[first + row] = terms.scale;
      tile.errors[first + row] = terms.error;
      tile.terms[first + row] = compute::SketchCut::term(format.metric, terms);
    }
    pack_plane(high, bytes, group, group + half);
    if (tile.precision == Precision::kFine) {
      pack_plane(low, bytes, group + 3 * half, group + 2 * half);
    }
    group += group_bytes(tile, bytes);
  }
}

/// Adds `weight` times the products with one plane of a group. `count` is a multiple of 32.
HWY_NOINLINE inline void add_group_products(const std::uint8_t* plane, const TileTargets& targets,
                                            std::size_t count, std::int16_t weight,
                                            GroupProducts& products) {
#if HWY_TARGET == HWY_SCALAR  // Its vectors cannot hold a pair.
  for (std::size_t query = 0; query < SketchTile::kQueries; ++query) {
    for (std::size_t row = 0; row < kSketchGroupRows; ++row) {
      std::int32_t sum = 0;
      for (std::size_t i = 0; i < count; ++i) {
        sum += plane[(i / 4 * kSketchGroupRows + row) * 4 + i % 4] * targets[query][i];
      }
      products[query][row] += weight * sum;
    }
  }
#else
  constexpr std::size_t kStretch = 32;  // 16 products of 15 and 127 fit in a 16-bit lane.
  const hn::ScalableTag<std::uint8_t> nibbles;
  const hn::ScalableTag<std::int8_t> values;
  const Shorts shorts;
  const Integers integers;
  const TileTargets own = targets;  // Unlike the argument, this stays in registers.
  for (std::size_t start = 0; start < count; start += kStretch) {
    hn::Vec<Shorts> sums[SketchTile::kQueries][kSketchGroupVectors];
    HWY_UNROLL(4)
    for (auto& pair : sums) {
      pair[0] = pair[1] = hn::Zero(shorts);
    }
    // No sum saturates. But plain additions get reordered by the compiler, which spills registers.
    HWY_UNROLL(8)
    for (std::size_t word = 0; word < kStretch / 4; ++word) {
      const std::size_t i = start + 4 * word;
      const auto first = hn::Load(nibbles, plane + i * kSketchGroupRows);
      const auto second = hn::Load(nibbles, plane + i * kSketchGroupRows + 4 * kLanes);
      HWY_UNROLL(4)
      for (std::size_t query = 0; query < SketchTile::kQueries; ++query) {
        const auto four =
            load_element<std::int32_t>(reinterpret_cast<const std::byte*>(own[query] + i));
        const auto wanted = hn::BitCast(values, hn::Set(integers, four));
        sums[query][0] =
            hn::SaturatedAdd(sums[query][0], multiply_byte_pairs(shorts, first, wanted));
        sums[query][1] =
            hn::SaturatedAdd(sums[query][1], multiply_byte_pairs(shorts, second, wanted));
      }
    }
    HWY_UNROLL(4)
    for (std::size_t query = 0; query < SketchTile::kQueries; ++query) {
      HWY_UNROLL(2)
      for (std::size_t part = 0; part < kSketchGroupVectors; ++part) {
        std::int32_t* slot = products[query].data() + part * kLanes;
        hn::Store(add_pair_products(integers, sums[query][part], hn::Set(shorts, weight),
                                    hn::Load(integers, slot)),
                  integers, slot);
      }
    }
  }
#endif
}

inline void sift_tile(const SketchTile& tile, const Sieve* sieves, TileSurvivors* survivors) {
  const Floats floats;
  const Integers integers;
  const std::size_t bytes = compute::plane_bytes(sieves[0].query->dim);
  TileTargets targets;
  std::array<std::int32_t, SketchTile::kQueries> offsets;
  for (std::size_t query = 0; query < SketchTile::kQueries; ++query) {
    targets[query] = sieves[query].query->values;
    offsets[query] = product_offset(sieves[query].query->terms, tile.precision);
    survivors[query].size = 0;
  }
  const std::uint8_t* group = tile.nibbles;
  for (std::size_t first = 0; first < tile.rows; first += kSketchGroupRows) {
    alignas(kCacheLine) GroupProducts products;
    for (std::size_t query = 0; query < SketchTile::kQueries; ++query) {
      products[query].fill(offsets[query]);
    }
    add_group_products(group, targets, 2 * bytes, 16, products);
    if (tile.precision == Precision::kFine) {
      add_group_products(group + 2 * bytes * kSketchGroupRows, targets, 2 * bytes, 1, products);
    }
    group += group_bytes(tile, bytes);
    for (std::size_t row = first; row < first + kSketchGroupRows; row += kLanes) {
      const Vector scales = hn::Load(floats, &tile.scales[row]);
      const Vector errors = hn::Load(floats, &tile.errors[row]);
      const Vector terms = hn::Load(floats, &tile.terms[row]);
      HWY_UNROLL(4)
      for (std::size_t query = 0; query < SketchTile::kQueries; ++query) {
        TileSurvivors& list = survivors[query];
        list.size +=
            sift_lanes(sieves[query].cut, hn::Load(integers, &products[query][row - first]), scales,
                       errors, terms, row, list.positions.data() + list.size);
      }
    }
  }
  for (std::size_t query = 0; query < SketchTile::kQueries; ++query) {
    TileSurvivors& list = survivors[query];
    while (list.size > 0 && list.positions[list.size - 1] >= tile.rows) {
      --list.size;
    }
  }
}

}  // namespace nearfield::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
