// What all kernels share. The guard is Highway's: it admits a header once for each instruction set.
#if defined(NEARFIELD_CPU_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NEARFIELD_CPU_VECTORS_INL_H
#undef NEARFIELD_CPU_VECTORS_INL_H
#else
#define NEARFIELD_CPU_VECTORS_INL_H
#endif

#include <hwy/highway.h>

#include <cstddef>

#include "base/half.h"

HWY_BEFORE_NAMESPACE();
namespace nearfield::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
/// Keep Vectors in plain arrays: on Arm, std::array is compiled for too old a target to construct
/// them.
using Vector = hn::Vec<Floats>;
inline constexpr std::size_t kLanes = hn::MaxLanes(Floats());

/// Prefetches for a loop that has got this far through consecutive rows. The hardware alone does
/// not keep up with one that pauses after each row.
HWY_INLINE void prefetch_ahead(const void* address) {
  constexpr std::size_t kLead = 4096;
  __builtin_prefetch(static_cast<const std::byte*>(address) + kLead);
}

/// Loads stored elements as float32. Without hardware for it, Highway gets only finite Halves
/// right; the norm of a row tells whether it has others.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load(Tag tag, const float* elements) {
  return hn::LoadU(tag, elements);
}

template <class Tag>
HWY_INLINE hn::Vec<Tag> load(Tag tag, const Half* elements) {
  const hn::Rebind<hwy::float16_t, Tag> halves;
  return hn::PromoteTo(tag, hn::LoadU(halves, reinterpret_cast<const hwy::float16_t*>(elements)));
}

}  // namespace nearfield::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
