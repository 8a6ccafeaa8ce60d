// Converts and measures one row.
#if defined(NEARFIELD_CPU_CONVERT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NEARFIELD_CPU_CONVERT_INL_H
#undef NEARFIELD_CPU_CONVERT_INL_H
#else
#define NEARFIELD_CPU_CONVERT_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "backends/cpu/kernels.h"
#include "backends/cpu/kernels/vectors-inl.h"
#include "base/elements.h"
#include "base/half.h"

HWY_BEFORE_NAMESPACE();
namespace nearfield::cpu::HWY_NAMESPACE {

/// Whether the processor converts Halves. Highway's software fallback does not follow IEEE 754.
#if (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2 && !defined(HWY_DISABLE_F16C)) || \
    (HWY_ARCH_ARM_A64 && HWY_TARGET < HWY_EMU128)
inline constexpr bool kConvertsHalves = true;
#else
inline constexpr bool kConvertsHalves = false;
#endif

/// With the type a constant, the compiler vectorises the loop.
template <DType kType>
void widen_each(const std::byte* HWY_RESTRICT elements, std::size_t count,
                float* HWY_RESTRICT out) {
  for (std::size_t i = 0; i < count; ++i) {
    out[i] = load_float(elements + i * size_of(kType), kType);
  }
}

inline void widen_halves(const std::byte* elements, std::size_t count, float* out) {
  std::size_t i = 0;
  if constexpr (kConvertsHalves) {
    for (; i + kLanes <= count; i += kLanes) {
      prefetch_ahead(elements + i * sizeof(Half));
      const auto halves = load_element<std::array<Half, kLanes>>(elements + i * sizeof(Half));
      hn::StoreU(load(Floats(), halves.data()), Floats(), out + i);
    }
  }
  widen_each<DType::kF16>(elements + i * sizeof(Half), count - i, out + i);
}

inline void widen(DType dtype, const std::byte* elements, std::size_t count, float* out) {
  using enum DType;
  static constexpr std::array kByType{
      widen_halves,     widen_each<kBF16>, widen_each<kF32>, widen_each<kF64>, widen_each<kI8>,
      widen_each<kI16>, widen_each<kI32>,  widen_each<kI64>, widen_each<kU8>,  widen_each<kU16>,
      widen_each<kU32>, widen_each<kU64>,  widen_each<kBool>};
  static_assert(kByType.size() == static_cast<std::size_t>(kBool) + 1);
  kByType[static_cast<std::size_t>(dtype)](elements, count, out);
}

inline void narrow(const float* values, std::size_t count, Half* out) {
  std::size_t i = 0;
  if constexpr (kConvertsHalves) {
    const hn::Rebind<hwy::float16_t, Floats> halves;
    for (; i + kLanes <= count; i += kLanes) {
      hn::StoreU(hn::DemoteTo(halves, hn::LoadU(Floats(), values + i)), halves,
                 reinterpret_cast<hwy::float16_t*>(out + i));
    }
  }
  for (; i < count; ++i) {
    out[i] = to_half(values[i]);
  }
}

inline void scale(const float* values, std::size_t count, double factor, float* out) {
  for (std::size_t i = 0; i < count; ++i) {
    out[i] = static_cast<float>(values[i] * factor);
  }
}

inline Magnitude measure(const float* values, std::size_t count) {
  constexpr hn::ScalableTag<double> kDoubles;
  constexpr hn::Rebind<float, decltype(kDoubles)> kNarrow;
  constexpr std::size_t kWidth = hn::MaxLanes(kDoubles);
  constexpr std::size_t kChains = 4;  // Independent sums hide the latency of each.

  decltype(hn::Zero(kDoubles)) squares[kChains];
  decltype(hn::Zero(kNarrow)) largest[kChains];
  for (std::size_t chain = 0; chain < kChains; ++chain) {
    squares[chain] = hn::Zero(kDoubles);
    largest[chain] = hn::Zero(kNarrow);
  }
  std::size_t i = 0;
  for (; i + kChains * kWidth <= count; i += kChains * kWidth) {
    prefetch_ahead(values + i);
    for (std::size_t chain = 0; chain < kChains; ++chain) {
      const auto value = hn::LoadU(kNarrow, values + i + chain * kWidth);
      const auto wide = hn::PromoteTo(kDoubles, value);
      squares[chain] = hn::MulAdd(wide, wide, squares[chain]);
      largest[chain] = hn::Max(largest[chain], hn::Abs(value));
    }
  }
  for (std::size_t chain = 1; chain < kChains; ++chain) {
    squares[0] = hn::Add(squares[0], squares[chain]);
    largest[0] = hn::Max(largest[0], largest[chain]);
  }
  Magnitude magnitude{.squares = hn::GetLane(hn::SumOfLanes(kDoubles, squares[0])),
                      .largest = hn::GetLane(hn::MaxOfLanes(kNarrow, largest[0]))};
  for (; i < count; ++i) {
    magnitude.squares += static_cast<double>(values[i]) * values[i];
    magnitude.largest = std::max(magnitude.largest, std::abs(values[i]));
  }
  return magnitude;
}

}  // namespace nearfield::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
