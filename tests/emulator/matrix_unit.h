// NVIDIA's ldmatrix and mma instructions, for a warp of 32 lanes.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "emulator/grid.h"

namespace nearfield::emulator {

using Words = std::array<std::uint32_t, 4>;

/// Takes the piece that the calling lane has read, and returns its fragments of four matrices.
[[nodiscard]] Words load_matrices(Words row, Site site);

/// A word holds two halves, or else one float32. Truncates float32 operands and sums, as the
/// hardware does, so that the prefilter's error bounds are put to the test.
void multiply_add(std::span<float, 4> sums, std::span<const std::uint32_t, 4> left,
                  std::uint32_t right_first, std::uint32_t right_second, bool are_halves,
                  Site site);

/// Like multiply_add, for words of four signed bytes. The result is exact.
void multiply_bytes(std::span<std::int32_t, 4> sums, std::span<const std::uint32_t, 4> left,
                    std::uint32_t right_first, std::uint32_t right_second, Site site);

}  // namespace nearfield::emulator
