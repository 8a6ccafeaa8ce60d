// The index file of hnswlib (Malkov and others), as 64-bit little-endian machines write it.
//
//   the header
//   for each element: its base list, its float32 vector, and its uint64 label
//   for each element: the uint32 size in bytes of its upper lists, and those lists from layer 1 up
//
// A list is a uint32 head and then room for 2m uint32 element numbers in the base, or m above it.
// The head's low 16 bits count the numbers. The file has no signature, metric or checksum.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

namespace nearfield::store {

static_assert(std::endian::native == std::endian::little);

/// The tombstone flag, in the head of a base list.
inline constexpr std::uint32_t kHnswlibDeleted = 1U << 16;

/// Pads a list in memory. It is never in the file.
inline constexpr std::uint32_t kNoElement = 0xFFFF'FFFF;

struct HnswlibHeader {
  std::uint64_t list_offset;  ///< The three offsets are within an element's `record_bytes`.
  std::uint64_t capacity;
  std::uint64_t count;
  std::uint64_t record_bytes;
  std::uint64_t label_offset;
  std::uint64_t vector_offset;
  std::int32_t top_level;  ///< -1 without elements.
  std::uint32_t entry;
  std::uint64_t upper_degree;
  std::uint64_t base_degree;
  std::uint64_t m;
  double level_factor;
  std::uint64_t ef_construction;
};
static_assert(sizeof(HnswlibHeader) == 96);

[[nodiscard]] constexpr std::uint64_t hnswlib_list_bytes(std::uint64_t degree) noexcept {
  return (degree + 1) * sizeof(std::uint32_t);
}

}  // namespace nearfield::store
