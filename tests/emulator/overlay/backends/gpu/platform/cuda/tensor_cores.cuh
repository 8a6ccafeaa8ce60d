// Takes the place of the header of this name, which has the contracts, by coming first on the
// include path. So kernels' fragment layouts are tested without a GPU.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "base/half.h"
#include "emulator/intrinsics.h"
#include "emulator/matrix_unit.h"

namespace nearfield::gpu {

template <class Element>
inline constexpr bool kHasTensorCores = true;

inline Piece load_matrices(const Piece* row, emulator::Site site = emulator::Site::current()) {
  return std::bit_cast<Piece>(emulator::load_matrices(std::bit_cast<emulator::Words>(*row), site));
}

template <class Element>
void multiply_add(float (&sums)[4], const Piece& left, std::uint32_t right_first,
                  std::uint32_t right_second, emulator::Site site = emulator::Site::current()) {
  emulator::multiply_add(sums, left.words, right_first, right_second, std::is_same_v<Element, Half>,
                         site);
}

template <class Element>
void multiply_add(std::int32_t (&sums)[4], const Piece& left, std::uint32_t right_first,
                  std::uint32_t right_second, emulator::Site site = emulator::Site::current()) {
  emulator::multiply_bytes(sums, left.words, right_first, right_second, site);
}

}  // namespace nearfield::gpu
