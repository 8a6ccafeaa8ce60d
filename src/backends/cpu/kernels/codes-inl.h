// The inner loops for the codes of compute/codes.h.
#if defined(NEARFIELD_CPU_CODES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NEARFIELD_CPU_CODES_INL_H
#undef NEARFIELD_CPU_CODES_INL_H
#else
#define NEARFIELD_CPU_CODES_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "backends/cpu/kernels.h"
#include "backends/cpu/kernels/vectors-inl.h"
#include "compute/codes.h"

HWY_BEFORE_NAMESPACE();
namespace nearfield::cpu::HWY_NAMESPACE {

/// Codes are expanded so many words at a time.
inline constexpr std::uint32_t kExpandedWords = 256;

/// Returns where `count` words of a code's values are, from `first` on: in the code or in `room`.
HWY_INLINE const std::int8_t* expand(const compute::CodeView& code, const std::byte* vector,
                                     std::uint32_t first, std::uint32_t count,
                                     std::uint32_t* room) {
  if (code.kind == Storage::kInt8) {
    return reinterpret_cast<const std::int8_t*>(vector) + 4 * std::size_t{first};
  }
  if (code.kind == Storage::kPq && code.subspace_words == 1) {  // The usual case, without branches.
    const std::uint32_t* centroids = code.centroids(first);
    HWY_UNROLL(4)
    for (std::size_t i = 0; i < count; ++i) {
      room[i] = centroids[i * compute::kCentroids + static_cast<std::uint8_t>(vector[first + i])];
    }
  } else {
    for (std::uint32_t i = 0; i < count; ++i) {
      room[i] = code.expand(vector, first + i);
    }
  }
  return reinterpret_cast<const std::int8_t*>(room);
}

template <std::size_t kRows>
using ValueRows = std::array<const std::int8_t*, kRows>;

/// Adds the products of the values from `first` on, in whole vectors of at most kMostLanes, and
/// returns where those end. Prefetches the same part of the `upcoming` rows.
template <std::size_t kMostLanes, std::size_t kRows>
HWY_INLINE std::size_t add_value_products(const std::int8_t* target, const ValueRows<kRows>& rows,
                                          const ValueRows<kRows>& upcoming, std::size_t first,
                                          std::size_t count, std::int32_t* products) {
  const hn::CappedTag<std::int16_t, kMostLanes> shorts;
  const hn::Rebind<std::int8_t, decltype(shorts)> bytes;
  const hn::Repartition<std::int32_t, decltype(shorts)> integers;
  hn::Vec<decltype(integers)> sums[kRows][2];
  for (auto& pair : sums) {
    pair[0] = pair[1] = hn::Zero(integers);
  }
  const std::size_t step = hn::Lanes(shorts);
  for (; first + step <= count; first += step) {
    const auto wanted = hn::PromoteTo(shorts, hn::LoadU(bytes, target + first));
    HWY_UNROLL(4)
    for (std::size_t row = 0; row < kRows; ++row) {
      if (first % kCacheLine == 0) {
        __builtin_prefetch(upcoming[row] + first + kCacheLine / 2);
      }
      const auto values = hn::PromoteTo(shorts, hn::LoadU(bytes, rows[row] + first));
      sums[row][0] =
          hn::ReorderWidenMulAccumulate(integers, values, wanted, sums[row][0], sums[row][1]);
    }
  }
  for (std::size_t row = 0; row < kRows; ++row) {
    products[row] += hn::GetLane(hn::SumOfLanes(integers, hn::Add(sums[row][0], sums[row][1])));
  }
  return first;
}

/// `count` is a multiple of 16.
template <std::size_t kRows>
HWY_INLINE void multiply_values(const std::int8_t* target, const ValueRows<kRows>& rows,
                                const ValueRows<kRows>& upcoming, std::size_t count,
                                std::int32_t* products) {
#if HWY_TARGET == HWY_SCALAR  // Its vectors cannot hold a pair.
  static_cast<void>(upcoming);
  for (std::size_t row = 0; row < kRows; ++row) {
    for (std::size_t i = 0; i < count; ++i) {
      products[row] += target[i] * rows[row][i];
    }
  }
#else
  const std::size_t done = add_value_products<32>(target, rows, upcoming, 0, count, products);
  if (done < count) {
    add_value_products<16>(target, rows, upcoming, done, count, products);
  }
#endif
}

inline void multiply_bytes(std::size_t width, const std::int8_t* target, const RowBatch& rows,
                           std::int32_t* products) {
  constexpr std::size_t kRows = 4;
  const auto group_at = [&](std::size_t first) {
    ValueRows<kRows> group;
    for (std::size_t row = 0; row < kRows; ++row) {
      group[row] =
          reinterpret_cast<const std::int8_t*>(rows.vectors[std::min(first + row, rows.size - 1)]);
    }
    return group;
  };
  for (std::size_t first = 0; first < rows.size; first += kRows) {
    std::array<std::int32_t, kRows> sums{};
    multiply_values(target, group_at(first), group_at(first + kRows), width, sums.data());
    std::copy_n(sums.begin(), std::min(kRows, rows.size - first), products + first);
  }
}

inline std::int32_t multiply_centroids(const compute::CodeView& code, const std::int8_t* target,
                                       const std::byte* vector) {
  alignas(kCacheLine) std::array<std::uint32_t, kExpandedWords> expanded;
  std::int32_t product = 0;
  for (std::uint32_t word = 0; word < code.words(); word += kExpandedWords) {
    const std::uint32_t count = std::min(kExpandedWords, code.words() - word);
    const ValueRows<1> values{expand(code, vector, word, count, expanded.data())};
    multiply_values(target + 4 * std::size_t{word}, values, values, 4 * std::size_t{count},
                    &product);
  }
  return product;
}

template <std::uint32_t kPlanes>
std::int32_t multiply_bits(const compute::CodeView& code, const std::int8_t* planes,
                           const std::byte* vector) {
  const auto load_bits = [](const void* bytes) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, bytes, sizeof(bits));
    return bits;
  };
  const std::size_t bytes = code.width / 8;
  std::uint32_t differences = 0;
  for (std::size_t at = 0; at < bytes; at += sizeof(std::uint64_t)) {
    const std::uint64_t bits = load_bits(vector + at);
    HWY_UNROLL(4)
    for (std::uint32_t plane = 0; plane < kPlanes; ++plane) {
      differences += __builtin_popcountll(bits ^ load_bits(planes + plane * bytes + at)) << plane;
    }
  }
  return code.planar_product(differences);
}

inline void multiply_codes(const compute::CodeView& code, const float* target, const RowBatch& rows,
                           std::int32_t* products) {
  const auto* values = reinterpret_cast<const std::int8_t*>(target + compute::kTermWords);
  if (code.kind == Storage::kInt8) {
    multiply_bytes(code.width, values, rows, products);
    return;
  }
  for (std::size_t row = 0; row < rows.size; ++row) {
    const std::byte* vector = rows.vectors[row];
    if (code.kind == Storage::kPq) {
      products[row] = multiply_centroids(code, values, vector);
    } else if (code.planes() == 1) {
      products[row] = multiply_bits<1>(code, values + code.width, vector);
    } else {
      products[row] = multiply_bits<compute::kPlanes>(code, values + code.width, vector);
    }
  }
}

inline void score_codes(const compute::RowFormat& format, const float* target, const RowBatch& rows,
                        float* merits) {
  std::array<std::int32_t, RowBatch::kCapacity> products;
  multiply_codes(format.host_code_view(), target, rows, products.data());
  for (std::size_t row = 0; row < rows.size; ++row) {
    merits[row] = compute::code_merit(format.metric, products[row],
                                      {rows.norms[row], rows.scales[row]}, {target[0], target[1]});
  }
}

/// A point's nearest centroid has the greatest product with it, less half its own squared length.
inline void assign(const float* table, std::size_t dim, const std::int8_t* points,
                   std::size_t pitch, std::size_t count, std::uint8_t* nearest) {
  constexpr std::size_t kVectors = 8;
  const Floats floats;
  for (std::size_t point = 0; point < count; ++point) {
    const std::int8_t* values = points + point * pitch;
    alignas(kCacheLine) std::array<float, compute::kCentroids> merits;
    Vector best = hn::Set(floats, -HUGE_VALF);
    for (std::size_t first = 0; first < compute::kCentroids; first += kVectors * kLanes) {
      Vector sums[kVectors];
      HWY_UNROLL(8)
      for (std::size_t i = 0; i < kVectors; ++i) {
        sums[i] = hn::LoadU(floats, table + first + i * kLanes);
      }
      for (std::size_t col = 0; col < dim; ++col) {
        const Vector value = hn::Set(floats, values[col]);
        const float* column = table + (col + 1) * compute::kCentroids + first;
        HWY_UNROLL(8)
        for (std::size_t i = 0; i < kVectors; ++i) {
          sums[i] = hn::MulAdd(value, hn::LoadU(floats, column + i * kLanes), sums[i]);
        }
      }
      HWY_UNROLL(8)
      for (std::size_t i = 0; i < kVectors; ++i) {
        hn::Store(sums[i], floats, &merits[first + i * kLanes]);
      }
      best = hn::Max(best, hn::Max(hn::Max(hn::Max(sums[0], sums[1]), hn::Max(sums[2], sums[3])),
                                   hn::Max(hn::Max(sums[4], sums[5]), hn::Max(sums[6], sums[7]))));
    }
    // Find the best centroid's index without a branch, which could not be predicted.
    best = hn::MaxOfLanes(floats, best);
    Vector number = hn::Set(floats, 0);
    for (std::size_t first = compute::kCentroids; first > 0;) {
      first -= kLanes;
      number =
          hn::IfThenElse(hn::Eq(hn::Load(floats, &merits[first]), best),
                         hn::Set(floats, static_cast<float>(compute::kCentroids - first)), number);
    }
    const Vector lanes = hn::Iota(floats, 0);
    const Vector from_end = hn::MaxOfLanes(floats, hn::Sub(number, lanes));
    nearest[point] = static_cast<std::uint8_t>(compute::kCentroids -
                                               static_cast<std::size_t>(hn::GetLane(from_end)));
  }
}

}  // namespace nearfield::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
