// Kernels that pass over memory once and compute next to nothing.
#if defined(NEARFIELD_CPU_STREAM_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NEARFIELD_CPU_STREAM_INL_H
#undef NEARFIELD_CPU_STREAM_INL_H
#else
#define NEARFIELD_CPU_STREAM_INL_H
#endif

#include <hwy/highway.h>

#include <array>
#include <cstddef>
#include <cstdint>

#include "backends/cpu/kernels.h"
#include "backends/cpu/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nearfield::cpu::HWY_NAMESPACE {

inline std::size_t find(const float* values, std::size_t count, float sign, float least,
                        std::uint32_t* positions) {
  constexpr std::size_t kVectors = 4;
  const Floats floats;
  const Vector signs = hn::Set(floats, sign);
  const Vector bound = hn::Set(floats, least);
  std::size_t found = 0;
  const auto list = [&](std::size_t first, std::size_t last) HWY_ATTR {
    for (std::size_t i = first; i < last; ++i) {
      positions[found] = static_cast<std::uint32_t>(i);
      found += sign * values[i] >= least ? 1 : 0;
    }
  };

  std::size_t i = 0;
  for (; i + kVectors * kLanes <= count; i += kVectors * kLanes) {
    hn::Mask<Floats> passes[kVectors];
    auto any = hn::FirstN(floats, 0);
    for (std::size_t part = 0; part < kVectors; ++part) {
      passes[part] = hn::Ge(hn::Mul(hn::LoadU(floats, values + i + part * kLanes), signs), bound);
      any = hn::Or(any, passes[part]);
    }
    if (HWY_LIKELY(hn::AllFalse(floats, any))) {
      continue;
    }
    for (std::size_t part = 0; part < kVectors; ++part) {
      if (!hn::AllFalse(floats, passes[part])) {
        list(i + part * kLanes, i + (part + 1) * kLanes);
      }
    }
  }
  list(i, count);
  return found;
}

inline std::uint32_t read(const std::byte* bytes, std::size_t size) {
  constexpr hn::ScalableTag<std::uint8_t> kBytes;
  const auto* data = reinterpret_cast<const std::uint8_t*>(bytes);
  const std::size_t gap = size / (kStreams * kCacheLine) * kCacheLine;
  auto digests = hn::Zero(kBytes);
  for (std::size_t line = 0; line < gap; line += kCacheLine) {
    for (std::size_t stream = 0; stream < kStreams; ++stream) {
      for (std::size_t part = 0; part < kCacheLine; part += hn::Lanes(kBytes)) {
        digests = hn::Xor(digests, hn::LoadU(kBytes, data + stream * gap + line + part));
      }
    }
  }
  auto digest =
      static_cast<std::uint32_t>(hn::CountTrue(kBytes, hn::Eq(digests, hn::Zero(kBytes))));
  for (std::size_t i = kStreams * gap; i < size; ++i) {
    digest ^= data[i];
  }
  return digest;
}

}  // namespace nearfield::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
