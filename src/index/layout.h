// How stored rows are laid out in memory.
#pragma once

#include <algorithm>
#include <cstddef>

#include "compute/row_table.h"

namespace nearfield::index {

/// The most input that travels to a GPU at once.
inline constexpr std::size_t kUploadBytes = std::size_t{8} << 20;

/// A block holds at most a gigabyte of vectors, and a multiple of every kernel's tile.
[[nodiscard]] inline std::size_t most_block_rows(const compute::RowFormat& format) noexcept {
  return (std::size_t{1} << 30) / format.padded_bytes() / 1024 * 1024;
}

/// An extent holds its vectors and then their norms.
[[nodiscard]] inline std::size_t vector_bytes(const compute::RowFormat& format,
                                              std::size_t capacity) noexcept {
  return capacity * format.padded_bytes();
}
[[nodiscard]] inline std::size_t extent_bytes(const compute::RowFormat& format,
                                              std::size_t capacity) noexcept {
  return vector_bytes(format, capacity) + capacity * format.norm_bytes();
}

/// The rows for which a new block has room, when more may follow the `wanted` ones. Blocks double,
/// which keeps them few, until they are an eighth of the corpus, which bounds the unused room.
[[nodiscard]] inline std::size_t growth_capacity(const compute::RowFormat& format,
                                                 std::size_t wanted, std::size_t last_block_rows,
                                                 std::size_t corpus_rows) noexcept {
  const std::size_t small = (std::size_t{1} << 20) / format.padded_bytes();
  return std::max(wanted, std::min(2 * last_block_rows, std::max(corpus_rows / 8, small)));
}

}  // namespace nearfield::index
