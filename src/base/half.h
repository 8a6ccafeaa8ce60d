#pragma once

#include <cstdint>

#include "base/portable.h"

#if defined(__CUDA_ARCH__)
#include <cuda_fp16.h>
#endif

namespace nearfield {

/// An IEEE 754 binary16 number.
struct Half {
  std::uint16_t bits;
};

/// The smallest magnitude that rounds to an infinite Half.
inline constexpr float kHalfOverflow = 65'520.0F;

NEARFIELD_PORTABLE float to_float(float value) { return value; }

NEARFIELD_PORTABLE float to_float(Half value) {
#if defined(__CUDA_ARCH__)
  return __half2float(__ushort_as_half(value.bits));
#elif defined(__HIP_DEVICE_COMPILE__)
  return bits_as<_Float16>(value);
#else
  const std::uint32_t sign = (value.bits & 0x8000U) << 16;
  const std::uint32_t magnitude = value.bits & 0x7FFFU;
  if (magnitude < 0x0400U) {  // Subnormal: a count of 2^-24.
    return bits_as<float>(sign | bits_as<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F));
  }
  const std::uint32_t rebias = magnitude >= 0x7C00U ? 255 - 31 : 127 - 15;
  return bits_as<float>(sign | ((magnitude << 13) + (rebias << 23)));
#endif
}

/// Rounds to the nearest Half, ties to even.
NEARFIELD_PORTABLE Half to_half(float value) {
#if defined(__CUDA_ARCH__)
  return {__half_as_ushort(__float2half_rn(value))};
#elif defined(__HIP_DEVICE_COMPILE__)
  return bits_as<Half>(static_cast<_Float16>(value));
#else
  const std::uint32_t sign = (bits_as<std::uint32_t>(value) >> 16) & 0x8000U;
  const std::uint32_t bits = bits_as<std::uint32_t>(value) & 0x7FFF'FFFFU;
  const auto magnitude = bits_as<float>(bits);
  std::uint32_t rounded = 0;
  if (!(magnitude < kHalfOverflow)) {
    rounded = bits > 0x7F80'0000U ? 0x7E00U : 0x7C00U;
  } else if (magnitude < 0x1p-14F) {
    // Floats just above one half are 2^-24 apart, as subnormal Halves are, so the sum rounds.
    rounded = bits_as<std::uint32_t>(magnitude + 0.5F) - bits_as<std::uint32_t>(0.5F);
  } else {
    const std::uint32_t odd = (bits >> 13) & 1U;
    rounded = (bits - ((127U - 15U) << 23) + 0x0FFFU + odd) >> 13;
  }
  return {static_cast<std::uint16_t>(sign | rounded)};
#endif
}

}  // namespace nearfield
