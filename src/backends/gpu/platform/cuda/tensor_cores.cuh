// Warp-wide matrix instructions, for sm_75 and later.
#pragma once

#include <cstdint>
#include <type_traits>

#include "backends/gpu/platform/cuda/intrinsics.cuh"
#include "base/half.h"

namespace nearfield::gpu {

/// Turing has no instruction for float32 operands, and Volta none of these at all.
template <class Element>
inline constexpr bool kHasTensorCores =
#if __CUDA_ARCH__ >= 800
    true;
#elif __CUDA_ARCH__ >= 750
    !std::is_same_v<Element, float>;
#else
    false;
#endif

/// Loads four matrices of 8 rows of one piece each. Lane i passes row i % 8 of matrix i / 8, and
/// gets word i % 4 of row i / 4 of each matrix.
NEARFIELD_DEVICE Piece load_matrices(const Piece* row) {
  Piece fragments;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(fragments.words[0]), "=r"(fragments.words[1]), "=r"(fragments.words[2]),
                 "=r"(fragments.words[3])
               : "r"(shared_address(row))
               : "memory");
  return fragments;
}

/// Adds the products of 16 left rows and 8 right rows, each two pieces long. `left` holds the
/// matrices (rows 0-7, first piece), (8-15, first), (0-7, second) and (8-15, second). A float32
/// operand keeps only its ten highest bits of fraction.
template <class Element>
NEARFIELD_DEVICE void multiply_add(float (&sums)[4], const Piece& left, std::uint32_t right_first,
                                   std::uint32_t right_second) {
#define NEARFIELD_SUMS "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
#if __CUDA_ARCH__ >= 800
#define NEARFIELD_MMA(shape, type)                                                      \
  asm("mma.sync.aligned." shape ".row.col.f32." type "." type                           \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"            \
      : NEARFIELD_SUMS                                                                  \
      : "r"(left.words[0]), "r"(left.words[1]), "r"(left.words[2]), "r"(left.words[3]), \
        "r"(right_first), "r"(right_second))
  if constexpr (std::is_same_v<Element, Half>) {
    NEARFIELD_MMA("m16n8k16", "f16");
  } else {
    NEARFIELD_MMA("m16n8k8", "tf32");
  }
#else
#define NEARFIELD_MMA(upper, lower, right)                                            \
  asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, " \
      "{%6}, {%0, %1, %2, %3};"                                                       \
      : NEARFIELD_SUMS                                                                \
      : "r"(upper), "r"(lower), "r"(right))
  NEARFIELD_MMA(left.words[0], left.words[1], right_first);
  NEARFIELD_MMA(left.words[2], left.words[3], right_second);
#endif
#undef NEARFIELD_MMA
#undef NEARFIELD_SUMS
}

/// The overload for int8 operands.
template <class Element>
NEARFIELD_DEVICE void multiply_add(std::int32_t (&sums)[4], const Piece& left,
                                   std::uint32_t right_first, std::uint32_t right_second) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
      "{%8, %9}, {%0, %1, %2, %3};"
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
      : "r"(left.words[0]), "r"(left.words[1]), "r"(left.words[2]), "r"(left.words[3]),
        "r"(right_first), "r"(right_second));
#else
  NEARFIELD_UNROLL
  for (unsigned matrix = 0; matrix < 4; ++matrix) {
    asm("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
        : "+r"(sums[matrix % 2 * 2]), "+r"(sums[matrix % 2 * 2 + 1])
        : "r"(left.words[matrix]), "r"(matrix < 2 ? right_first : right_second));
  }
#endif
}

}  // namespace nearfield::gpu
