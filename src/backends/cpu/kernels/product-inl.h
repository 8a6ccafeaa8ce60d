// The GEMM microkernel behind the estimates of compute/estimate.h.
//
// The products of a group of rows with a panel of queries stay in registers: each step loads one
// element of every query as two vectors, and multiplies them by one element of each row. A tile
// holds its groups one after another, and a group holds a vector's worth of each of its rows in
// turn, so both operands are read front to back. With n groups, group g has rows g, g + n, g + 2n
// and so on, which makes packing read memory as several streams.
#if defined(NEARFIELD_CPU_PRODUCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NEARFIELD_CPU_PRODUCT_INL_H
#undef NEARFIELD_CPU_PRODUCT_INL_H
#else
#define NEARFIELD_CPU_PRODUCT_INL_H
#endif

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cstddef>

#include "backends/cpu/kernels.h"
#include "backends/cpu/kernels/codes-inl.h"
#include "backends/cpu/kernels/vectors-inl.h"
#include "compute/ranking.h"

HWY_BEFORE_NAMESPACE();
namespace nearfield::cpu::HWY_NAMESPACE {

/// Processors with 32 vector registers also tend to have a megabyte of cache for each core.
#if (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3) || HWY_ARCH_ARM_A64
inline constexpr bool kHas32Registers = true;
#else
inline constexpr bool kHas32Registers = false;
#endif

inline constexpr std::size_t kGroupRows = kHas32Registers ? 12 : 6;
inline constexpr std::size_t kPanelVectors = 2;
inline constexpr std::size_t kPanelQueries = kPanelVectors * kLanes;
inline constexpr ProductShape kProductShape{.group_rows = kGroupRows,
                                            .panel_queries = kPanelQueries,
                                            .depth_step = kLanes,
                                            .tile_bytes = (kHas32Registers ? 512U : 256U) << 10};
static_assert(kPanelQueries <= kMostPanelQueries && kMostTileRows % kGroupRows == 0);

template <class Element>
void pack_as(std::size_t dim, const RowBatch& rows, float* tile) {
  const std::size_t depth = round_up(dim, kLanes);
  const std::size_t groups = ceil_div(rows.size, kGroupRows);
  for (std::size_t first = 0; first < groups; ++first) {
    std::array<const Element*, kGroupRows> group;
    for (std::size_t row = 0; row < kGroupRows; ++row) {
      // Copies of the last row pad the tile.
      const std::byte* vector = rows.vectors[std::min(first + row * groups, rows.size - 1)];
      group[row] = reinterpret_cast<const Element*>(vector);
    }
    float* out = tile + first * kGroupRows * depth;
    std::size_t i = 0;
    for (; i + kLanes <= dim; i += kLanes) {
      for (const Element* row : group) {
        hn::Store(load(Floats(), row + i), Floats(), out);
        out += kLanes;
      }
    }
    for (std::size_t row = 0; i < dim && row < kGroupRows; ++row) {
      hn::Store(hn::Zero(Floats()), Floats(), out + row * kLanes);
      for (std::size_t lane = 0; i + lane < dim; ++lane) {
        out[row * kLanes + lane] = to_float(group[row][i + lane]);
      }
    }
  }
}

inline void pack_codes(const compute::CodeView& code, const RowBatch& rows, float* tile) {
  const std::size_t groups = ceil_div(rows.size, kGroupRows);
  alignas(kCacheLine) std::array<std::uint32_t, kExpandedWords> expanded;
  const hn::Rebind<std::int32_t, Floats> integers;
  const hn::Rebind<std::int8_t, Floats> bytes;
  for (std::size_t place = 0; place < groups * kGroupRows; ++place) {
    const std::size_t first = place / kGroupRows;
    const std::size_t row = place % kGroupRows;
    const std::byte* vector = rows.vectors[std::min(first + row * groups, rows.size - 1)];
    float* out = tile + first * kGroupRows * code.width + row * kLanes;
    for (std::uint32_t word = 0; word < code.words(); word += kExpandedWords) {
      const std::uint32_t count = std::min(kExpandedWords, code.words() - word);
      const std::int8_t* values = expand(code, vector, word, count, expanded.data());
      for (std::size_t i = 0; i < 4 * std::size_t{count}; i += kLanes, out += kGroupRows * kLanes) {
        hn::Store(hn::ConvertTo(Floats(), hn::PromoteTo(integers, hn::LoadU(bytes, values + i))),
                  Floats(), out);
      }
    }
  }
}

inline void pack(const compute::RowFormat& format, const RowBatch& rows, float* tile) {
  if (format.is_coded()) {
    pack_codes(format.host_code_view(), rows, tile);
  } else if (format.storage == Storage::kF16) {
    pack_as<Half>(format.dim, rows, tile);
  } else {
    pack_as<float>(format.dim, rows, tile);
  }
}

/// Writes kPanelQueries products for each row of a group, `pitch` floats from one row to the next.
/// Prefetches a kLanes-th of a panel from `upcoming` on.
HWY_NOINLINE inline void multiply_group(const float* group, const float* panel, std::size_t depth,
                                        const float* upcoming, float* products, std::size_t pitch) {
  const Floats floats;
  Vector sums[kGroupRows][kPanelVectors];
  HWY_UNROLL(16)
  for (std::size_t row = 0; row < kGroupRows; ++row) {
    sums[row][0] = hn::Zero(floats);
    sums[row][1] = hn::Zero(floats);
  }
  for (std::size_t i = 0; i < depth; i += kLanes) {
    hwy::Prefetch(upcoming + i * kPanelVectors);
    HWY_UNROLL(1)  // Unrolled, it spills registers.
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      const Vector low = hn::Load(floats, panel);
      const Vector high = hn::Load(floats, panel + kLanes);
      HWY_UNROLL(16)
      for (std::size_t row = 0; row < kGroupRows; ++row) {
        const Vector element = hn::Set(floats, group[row * kLanes + lane]);
        sums[row][0] = hn::MulAdd(element, low, sums[row][0]);
        sums[row][1] = hn::MulAdd(element, high, sums[row][1]);
      }
      panel += kPanelQueries;
    }
    group += kGroupRows * kLanes;
  }
  HWY_UNROLL(16)
  for (std::size_t row = 0; row < kGroupRows; ++row) {
    hn::Store(sums[row][0], floats, products + row * pitch);
    hn::Store(sums[row][1], floats, products + row * pitch + kLanes);
  }
}

/// Turns the products into estimates, and finds the best of each query's.
HWY_INLINE void finish_estimates(const Product& product) {
  const Floats floats;
  Vector terms[kPanelVectors];
  Vector best[kPanelVectors];
  for (std::size_t part = 0; part < kPanelVectors; ++part) {
    terms[part] = hn::Load(floats, product.query_terms + part * kLanes);
    best[part] = hn::Set(floats, -compute::kInfinity);
  }
  for (std::size_t row = 0; row < product.rows; ++row) {
    const Vector scale = hn::Set(floats, product.row_scales[row]);
    const Vector bias = hn::Set(floats, product.row_biases[row]);
    for (std::size_t part = 0; part < kPanelVectors; ++part) {
      float* slot = product.estimates + row * kPanelQueries + part * kLanes;
      const Vector value = hn::MulAdd(hn::Mul(hn::Load(floats, slot), terms[part]), scale, bias);
      hn::Store(value, floats, slot);
      best[part] = hn::Max(best[part], value);
    }
  }
  for (std::size_t part = 0; part < kPanelVectors; ++part) {
    hn::Store(best[part], floats, product.best + part * kLanes);
  }
}

inline void estimate(const Product& product) {
  const std::size_t groups = ceil_div(product.rows, kGroupRows);
  for (std::size_t group = 0; group < groups; ++group) {
    const std::size_t share = std::min(group, kLanes - 1);
    multiply_group(product.tile + group * kGroupRows * product.depth, product.panel, product.depth,
                   product.next_panel + share * product.depth * kPanelVectors,
                   product.estimates + group * kPanelQueries, groups * kPanelQueries);
  }
  finish_estimates(product);
}

}  // namespace nearfield::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
