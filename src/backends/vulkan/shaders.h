// The compiled shaders, which the build embeds.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <span>

#include "backends/vulkan/shaders/arguments.h"

namespace nearfield::vulkan {

/// The most shared memory that any shader uses.
inline constexpr std::size_t kSharedBytes = std::size_t{32} << 10;

struct Shader {
  const char* name;
  std::span<const std::uint32_t> code;
};

/// The specialization constants of shaders/prelude.glsl, in order. Each combination is compiled
/// when it is first used, so leave at their defaults those that a shader does not use.
struct Specialization {
  std::uint32_t threads = kGroupSize;
  std::uint32_t team = 0;  ///< Set by Commands.
  std::uint32_t half_rows = 0;
  std::uint32_t is_distance = 0;
  std::uint32_t source_type = kF32;
  std::uint32_t targets = 1;
  std::uint32_t beam_room = 1;
  std::uint32_t visited_slots = 1;
  std::uint32_t spills = 0;
  std::uint32_t codes = 0;  ///< Whether the rows are int8 codes.

  // NOLINTNEXTLINE(modernize-use-nullptr)
  friend auto operator<=>(const Specialization&, const Specialization&) = default;
};

namespace shaders {

// NOLINTBEGIN(readability-identifier-naming): each has the name of its file.
extern const Shader decode, decode_codes, encode, link, link_back, list_keys, list_rows, mask,
    merge, note_defect, probe, publish, quantize, read, scan, score, select, sort, splice, spread,
    walk;
// NOLINTEND(readability-identifier-naming)

}  // namespace shaders
}  // namespace nearfield::vulkan
