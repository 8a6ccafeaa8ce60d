// The integer GEMM that tests a tile of coarse sketches for a few queries at once.
//
// A tile is made of groups of kSketchGroupRows rows. A group has a byte for each nibble: the first
// four elements of every row, then the next four, and so on. So a 32-bit lane belongs to one row,
// and is multiplied by a word of the target.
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

/// Transposes the high planes of a group's rows, and parts their nibbles.
HWY_INLINE void pack_group(const GroupPlanes& rows, std::size_t bytes, std::uint8_t* group) {
  std::uint8_t* second_half = group + bytes * kSketchGroupRows;
  for (std::size_t row = 0; row < kSketchGroupRows; ++row) {
    HWY_UNROLL(4)
    for (std::size_t i = 0; i < bytes; i += 4) {
      std::memcpy(second_half + i * kSketchGroupRows + 4 * row, rows[row] + i, 4);
    }
  }
  const hn::ScalableTag<std::uint8_t> packed;
  for (std::size_t i = 0; i < bytes * kSketchGroupRows; i += hn::Lanes(packed)) {
    const auto pairs = hn::Load(packed, second_half + i);
    hn::Store(hn::ShiftRight<4>(pairs), packed, group + i);
    hn::Store(hn::And(pairs, hn::Set(packed, 0x0F)), packed, second_half + i);
  }
}

inline void pack_sketches(const compute::RowFormat& format, const SketchBatch& rows,
                          SketchTile& tile) {
  const std::size_t bytes = compute::plane_bytes(format.dim);
  const float unit = compute::SketchFactors::error_unit(format.dim);
  tile.rows = rows.size;
  for (std::size_t first = 0; first < rows.size; first += kSketchGroupRows) {
    GroupPlanes planes;
    for (std::size_t row = 0; row < kSketchGroupRows; ++row) {
      // Copies of the last row pad the tile.
      const SketchPlace& place = rows.places[std::min(first + row, rows.size - 1)];
      const compute::SketchRow terms = place.factors->at(Precision::kCoarse, unit);
      planes[row] = place.high;
      tile.scales[first + row] = terms.scale;
      tile.errors[first + row] = terms.error;
      tile.terms[first + row] = compute::SketchCut::term(format.metric, terms);
    }
    pack_group(planes, bytes, tile.nibbles + first * 2 * bytes);
  }
}

/// Adds 16 times the products with a group's nibbles. `count` is a multiple of 32.
HWY_NOINLINE inline void add_group_products(const std::uint8_t* group, const TileTargets& targets,
                                            std::size_t count, GroupProducts& products) {
#if HWY_TARGET == HWY_SCALAR  // Its vectors cannot hold a pair.
  for (std::size_t query = 0; query < SketchTile::kQueries; ++query) {
    for (std::size_t row = 0; row < kSketchGroupRows; ++row) {
      std::int32_t sum = 0;
      for (std::size_t i = 0; i < count; ++i) {
        sum += group[(i / 4 * kSketchGroupRows + row) * 4 + i % 4] * targets[query][i];
      }
      products[query][row] += 16 * sum;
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
      const auto first = hn::Load(nibbles, group + i * kSketchGroupRows);
      const auto second = hn::Load(nibbles, group + i * kSketchGroupRows + 4 * kLanes);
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
        hn::Store(add_pair_products(integers, sums[query][part], hn::Set(shorts, 16),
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
    offsets[query] = product_offset(sieves[query].query->terms, Precision::kCoarse);
    survivors[query].size = 0;
  }
  for (std::size_t first = 0; first < tile.rows; first += kSketchGroupRows) {
    alignas(kCacheLine) GroupProducts products;
    for (std::size_t query = 0; query < SketchTile::kQueries; ++query) {
      products[query].fill(offsets[query]);
    }
    add_group_products(tile.nibbles + first * 2 * bytes, targets, 2 * bytes, products);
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
