// Products and sums of small integers that Highway 1.0 lacks. The scalar target has none of them.
#if defined(NEARFIELD_CPU_INTEGERS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NEARFIELD_CPU_INTEGERS_INL_H
#undef NEARFIELD_CPU_INTEGERS_INL_H
#else
#define NEARFIELD_CPU_INTEGERS_INL_H
#endif

#include <hwy/highway.h>

#include <cstddef>
#include <cstdint>

#include "backends/cpu/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nearfield::cpu::HWY_NAMESPACE {

using Shorts = hn::ScalableTag<std::int16_t>;
using Integers = hn::ScalableTag<std::int32_t>;
using IntegerVector = hn::Vec<Integers>;

/// How many sums are kept side by side, and added up together.
inline constexpr std::size_t kAbreast = 4;

#if HWY_TARGET != HWY_SCALAR

/// Multiplies unsigned bytes by signed ones, and adds adjacent products. The sums must fit 16 bits.
template <class Tag, class Unsigned, class Signed>
HWY_INLINE hn::Vec<Tag> multiply_byte_pairs([[maybe_unused]] Tag shorts, Unsigned left,
                                            Signed right) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE4
  if constexpr (sizeof(left) == 64) {
    return {_mm512_maddubs_epi16(left.raw, right.raw)};
  } else if constexpr (sizeof(left) == 32) {
    return {_mm256_maddubs_epi16(left.raw, right.raw)};
  } else {
    return {_mm_maddubs_epi16(left.raw, right.raw)};
  }
#else
  const hn::RebindToUnsigned<Tag> halfwords;
  const auto left_even = hn::And(hn::BitCast(shorts, left), hn::Set(shorts, 0xFF));
  const auto left_odd = hn::BitCast(shorts, hn::ShiftRight<8>(hn::BitCast(halfwords, left)));
  const auto right_even = hn::ShiftRight<8>(hn::ShiftLeft<8>(hn::BitCast(shorts, right)));
  const auto right_odd = hn::ShiftRight<8>(hn::BitCast(shorts, right));
  return hn::Add(hn::Mul(left_even, right_even), hn::Mul(left_odd, right_odd));
#endif
}

/// Adds to each 32-bit lane of `sums` the products of the two pairs of 16-bit lanes in its place.
template <class Tag, class Pairs>
HWY_INLINE hn::Vec<Tag> add_pair_products(Tag integers, Pairs left, Pairs right,
                                          hn::Vec<Tag> sums) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE4  // Elsewhere, Highway would reorder the lanes.
  auto unused = hn::Zero(integers);
  return hn::ReorderWidenMulAccumulate(integers, left, right, sums, unused);
#else
  const auto odd = [&](auto pairs)
                       HWY_ATTR { return hn::ShiftRight<16>(hn::BitCast(integers, pairs)); };
  const auto even = [&](auto pairs)
                        HWY_ATTR { return odd(hn::ShiftLeft<16>(hn::BitCast(integers, pairs))); };
  return hn::Add(sums, hn::Add(hn::Mul(even(left), even(right)), hn::Mul(odd(left), odd(right))));
#endif
}

/// Adds the 128-bit blocks of a vector together, and writes the four sums.
template <class Tag>
HWY_INLINE void store_folded(Tag tag, hn::Vec<Tag> blocks, std::int32_t* totals) {
  if constexpr (hn::MaxLanes(Tag()) > kAbreast) {
    const hn::Half<Tag> half;
    store_folded(half, hn::Add(hn::LowerHalf(half, blocks), hn::UpperHalf(half, blocks)), totals);
  } else {
    hn::StoreU(blocks, tag, totals);
  }
}

/// Writes the sum of the lanes of each of kAbreast vectors.
template <class Tag>
HWY_INLINE void store_totals(Tag integers, const hn::Vec<Tag>* sums, std::int32_t* totals) {
  const hn::Repartition<std::int64_t, Tag> pairs;
  const auto zip = [&](auto tag, auto left, auto right) HWY_ATTR {
    const auto first = hn::BitCast(tag, left);
    const auto second = hn::BitCast(tag, right);
    return hn::Add(hn::BitCast(integers, hn::InterleaveLower(tag, first, second)),
                   hn::BitCast(integers, hn::InterleaveUpper(tag, first, second)));
  };
  store_folded(integers,
               zip(pairs, zip(integers, sums[0], sums[1]), zip(integers, sums[2], sums[3])),
               totals);
}

#endif

}  // namespace nearfield::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
