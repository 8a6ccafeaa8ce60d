// Hamming distances between packed bits. Rows and queries are padded with zeros to a multiple of 16
// bytes.
#if defined(NEARFIELD_CPU_HAMMING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NEARFIELD_CPU_HAMMING_INL_H
#undef NEARFIELD_CPU_HAMMING_INL_H
#else
#define NEARFIELD_CPU_HAMMING_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "backends/cpu/kernels.h"
#include "backends/cpu/kernels/vectors-inl.h"
#include "base/elements.h"

HWY_BEFORE_NAMESPACE();
namespace nearfield::cpu::HWY_NAMESPACE {

/// `size` is a size_t, or an integral_constant, for which the loop is unrolled and the query stays
/// in registers.
template <class Rows, class Size>
HWY_INLINE void score_bits_of(Size size, const std::byte* HWY_RESTRICT query, const Rows& rows,
                              float* HWY_RESTRICT merits) {
  using Word = std::uint64_t;
  const std::size_t bytes = size;
  for (std::size_t row = 0; row < rows.size; ++row) {
    const std::byte* bits = rows.vector(row);
    int merit = 0;
    HWY_UNROLL(8)
    for (std::size_t at = 0; at < bytes; at += sizeof(Word)) {
      if (std::is_same_v<Rows, RowRun> && at % kCacheLine == 0) {
        prefetch_ahead(bits + at);
      }
      merit -= __builtin_popcountll(load_element<Word>(bits + at) ^ load_element<Word>(query + at));
    }
    merits[row] = static_cast<float>(merit);
  }
}

template <class Rows>
void score_bits(const compute::RowFormat& format, const float* target, const Rows& rows,
                float* merits) {
  const std::byte* query = bits_of_target(format, target);
  switch (format.padded_bytes()) {
    case 16:
      return score_bits_of(std::integral_constant<std::size_t, 16>(), query, rows, merits);
    case 32:
      return score_bits_of(std::integral_constant<std::size_t, 32>(), query, rows, merits);
    case 64:
      return score_bits_of(std::integral_constant<std::size_t, 64>(), query, rows, merits);
    default:
      return score_bits_of(format.padded_bytes(), query, rows, merits);
  }
}

#if HWY_TARGET == HWY_SCALAR  // It has no table lookup.

inline constexpr auto pack_bits = nullptr;
inline constexpr auto sift_bits = nullptr;

#else

// A tile has a line of kBitTileRows bytes for each nibble of a row, with that nibble of every row.
// So one table lookup gives a nibble's distances for a whole vector of rows, and nothing has to be
// summed across lanes.

/// Transposes 16 x 16 bytes by four perfect shuffles.
template <class Tag>
HWY_INLINE void transpose_bytes(Tag tag, hn::Vec<Tag>* lines) {
  HWY_UNROLL(4)
  for (int round = 0; round < 4; ++round) {
    hn::Vec<Tag> shuffled[16];
    HWY_UNROLL(8)
    for (std::size_t i = 0; i < 8; ++i) {
      shuffled[2 * i] = hn::InterleaveLower(tag, lines[i], lines[i + 8]);
      shuffled[2 * i + 1] = hn::InterleaveUpper(tag, lines[i], lines[i + 8]);
    }
    HWY_UNROLL(16)
    for (std::size_t i = 0; i < 16; ++i) {
      lines[i] = shuffled[i];
    }
  }
}

inline void pack_bits(const RowBatch& rows, std::size_t bytes, std::uint8_t* tile) {
  const hn::Full128<std::uint8_t> tag;
  for (std::size_t first = 0; first < kBitTileRows; first += 16) {
    for (std::size_t at = 0; at < bytes; at += 16) {
      hn::Vec<decltype(tag)> lines[16];
      HWY_UNROLL(16)
      for (std::size_t i = 0; i < 16; ++i) {
        const std::byte* row = rows.vectors[std::min(first + i, rows.size - 1)];
        lines[i] = hn::LoadU(tag, reinterpret_cast<const std::uint8_t*>(row) + at);
      }
      transpose_bytes(tag, lines);
      HWY_UNROLL(16)
      for (std::size_t i = 0; i < 16; ++i) {
        std::uint8_t* line = tile + 2 * (at + i) * kBitTileRows + first;
        hn::Store(hn::And(lines[i], hn::Set(tag, 0x0F)), tag, line);
        hn::Store(hn::ShiftRight<4>(lines[i]), tag, line + kBitTileRows);
      }
    }
  }
}

/// The distance between the nibbles a and b is at 16 * a + b.
alignas(kCacheLine) inline constexpr auto kNibbleDistances = [] {
  std::array<std::uint8_t, 256> distances{};
  for (unsigned pair = 0; pair < distances.size(); ++pair) {
    distances[pair] = static_cast<std::uint8_t>(std::popcount(pair / 16 ^ pair % 16));
  }
  return distances;
}();

using BitBytes = hn::ScalableTag<std::uint8_t>;
using BitSums = hn::Repartition<std::uint16_t, BitBytes>;
inline constexpr std::size_t kBitLanes = hn::MaxLanes(BitBytes());
/// So many vectors of rows share each load of a table.
inline constexpr std::size_t kBitVectors = 4;
static_assert(kBitTileRows % (kBitVectors * kBitLanes) == 0);

/// Adds the distances over 16 bytes, which fit a byte, to the sums of the even and the odd rows.
HWY_INLINE void add_bit_distances(const std::uint8_t* lines, const std::byte* query,
                                  hn::Vec<BitSums> (&sums)[kBitVectors][2]) {
  const BitBytes tag;
  hn::Vec<BitBytes> parts[kBitVectors];
  for (auto& part : parts) {
    part = hn::Zero(tag);
  }
  HWY_UNROLL(2)
  for (std::size_t at = 0; at < 16; ++at, lines += 2 * kBitTileRows) {
    const auto byte = static_cast<std::size_t>(query[at]);
    const auto low = hn::LoadDup128(tag, &kNibbleDistances[byte % 16 * 16]);
    const auto high = hn::LoadDup128(tag, &kNibbleDistances[byte / 16 * 16]);
    HWY_UNROLL(4)
    for (std::size_t i = 0; i < kBitVectors; ++i) {
      const std::uint8_t* line = lines + i * kBitLanes;
      parts[i] = hn::Add(parts[i],
                         hn::Add(hn::TableLookupBytes(low, hn::Load(tag, line)),
                                 hn::TableLookupBytes(high, hn::Load(tag, line + kBitTileRows))));
    }
  }
  HWY_UNROLL(4)
  for (std::size_t i = 0; i < kBitVectors; ++i) {
    const auto pairs = hn::BitCast(BitSums(), parts[i]);
    sums[i][0] = hn::SaturatedAdd(sums[i][0], hn::And(pairs, hn::Set(BitSums(), 0xFF)));
    sums[i][1] = hn::SaturatedAdd(sums[i][1], hn::ShiftRight<8>(pairs));
  }
}

inline std::size_t sift_bits(const std::uint8_t* tile, std::size_t bytes, const std::byte* query,
                             std::uint16_t most, std::uint32_t* positions) {
  const BitSums tag;
  std::size_t count = 0;
  for (std::size_t first = 0; first < kBitTileRows; first += kBitVectors * kBitLanes) {
    hn::Vec<BitSums> sums[kBitVectors][2];
    for (auto& pair : sums) {
      pair[0] = pair[1] = hn::Zero(tag);
    }
    for (std::size_t at = 0; at < bytes; at += 16) {
      add_bit_distances(tile + 2 * at * kBitTileRows + first, query + at, sums);
    }
    HWY_UNROLL(4)
    for (std::size_t i = 0; i < kBitVectors; ++i) {
      const auto excess = hn::SaturatedSub(hn::Min(sums[i][0], sums[i][1]), hn::Set(tag, most));
      if (HWY_LIKELY(hn::AllFalse(tag, hn::Eq(excess, hn::Zero(tag))))) {
        continue;
      }
      alignas(kCacheLine) std::array<std::uint16_t, kBitLanes> distances;
      hn::Store(sums[i][0], tag, distances.data());
      hn::Store(sums[i][1], tag, distances.data() + kBitLanes / 2);
      for (std::size_t row = 0; row < kBitLanes; ++row) {
        positions[count] = static_cast<std::uint32_t>(first + i * kBitLanes + row);
        count += distances[row % 2 * (kBitLanes / 2) + row / 2] <= most ? 1 : 0;
      }
    }
  }
  return count;
}

#endif

}  // namespace nearfield::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
