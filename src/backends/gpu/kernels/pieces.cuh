// How a warp reads a row: a stored one in *pieces*, which are 16-byte vector loads, and others by
// the element.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/gpu/platform/intrinsics.cuh"
#include "base/half.h"

namespace nearfield::gpu {

inline constexpr std::uint32_t kPieceBytes = sizeof(Piece);

template <class Element>
inline constexpr unsigned kPieceElements = kPieceBytes / sizeof(Element);

/// One element of a piece. With a constant index, it costs at most a conversion.
template <class Element>
NEARFIELD_DEVICE float element_of(const Piece& piece, unsigned index) {
  if constexpr (sizeof(Element) == sizeof(float)) {
    return bits_as<float>(piece.words[index]);
  } else {
    return to_float(Half{static_cast<std::uint16_t>(piece.words[index / 2] >> (index % 2 * 16))});
  }
}

/// Assembles a piece from loads of 2, 4 or 8 bytes. What lies past `bytes_left` reads as zero.
NEARFIELD_DEVICE Piece load_narrow(const std::byte* address, std::uint32_t bytes_left,
                                   std::uint32_t width) {
  Piece piece{};
  if (width == 8) {
    NEARFIELD_UNROLL
    for (unsigned i = 0; i < 2; ++i) {
      const auto pair = i * 8 < bytes_left ? reinterpret_cast<const std::uint64_t*>(address)[i] : 0;
      piece.words[2 * i] = static_cast<std::uint32_t>(pair);
      piece.words[2 * i + 1] = static_cast<std::uint32_t>(pair >> 32);
    }
  } else if (width == 4) {
    NEARFIELD_UNROLL
    for (unsigned i = 0; i < 4; ++i) {
      piece.words[i] = i * 4 < bytes_left ? reinterpret_cast<const std::uint32_t*>(address)[i] : 0;
    }
  } else {
    NEARFIELD_UNROLL
    for (unsigned i = 0; i < 8; ++i) {
      const std::uint32_t half =
          i * 2 < bytes_left ? reinterpret_cast<const std::uint16_t*>(address)[i] : 0;
      piece.words[i / 2] |= half << (i % 2 * 16);
    }
  }
  return piece;
}

inline constexpr unsigned kColumnsAtOnce = 8;

/// Calls `use(col, read(col))` for this lane's share of the columns below `count`. Several reads
/// are in flight at once, so `read` must also take columns past the end.
template <class Read, class Use>
NEARFIELD_DEVICE void for_lane_columns(std::size_t count, Read read, Use use) {
  for (std::size_t first = lane_index(); first < count; first += kColumnsAtOnce * kWarpSize) {
    float values[kColumnsAtOnce];
    NEARFIELD_UNROLL
    for (unsigned i = 0; i < kColumnsAtOnce; ++i) {
      values[i] = read(first + i * kWarpSize);
    }
    NEARFIELD_UNROLL
    for (unsigned i = 0; i < kColumnsAtOnce; ++i) {
      if (first + i * kWarpSize < count) {
        use(first + i * kWarpSize, values[i]);
      }
    }
  }
}

}  // namespace nearfield::gpu
