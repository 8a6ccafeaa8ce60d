// A set of rows on the host, in the layout of a device's mask.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace nearfield::collection {

/// Bits past the last row are zero.
using Bits = std::vector<std::uint32_t>;

inline constexpr std::uint32_t kWordBits = 32;

[[nodiscard]] inline bool holds(const Bits& bits, std::uint32_t row) noexcept {
  return (bits[row / kWordBits] >> (row % kWordBits) & 1U) != 0;
}

[[nodiscard]] inline std::size_t count_rows(const Bits& bits) noexcept {
  std::size_t count = 0;
  for (const std::uint32_t word : bits) {
    count += std::popcount(word);
  }
  return count;
}

[[nodiscard]] inline std::vector<std::uint32_t> list_rows(const Bits& bits) {
  std::vector<std::uint32_t> rows;
  rows.reserve(count_rows(bits));
  for (std::uint32_t index = 0; index < bits.size(); ++index) {
    for (std::uint32_t word = bits[index]; word != 0; word &= word - 1) {
      rows.push_back(index * kWordBits + std::countr_zero(word));
    }
  }
  return rows;
}

}  // namespace nearfield::collection
