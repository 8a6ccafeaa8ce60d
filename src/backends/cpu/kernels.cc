// Highway includes this file once for each instruction set, and with it the headers in kernels/.
#include "backends/cpu/kernels.h"

// Left out: x86 sets that add nothing that these kernels use, and those whose vectors have no fixed
// size, which cannot be kept in arrays.
#define HWY_DISABLED_TARGETS \
  ((HWY_AVX3 - 1) | HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/kernels.cc"
#include <hwy/foreach_target.h>  // Must come before highway.h.
#include <hwy/highway.h>

#include "backends/cpu/kernels/codes-inl.h"
#include "backends/cpu/kernels/convert-inl.h"
#include "backends/cpu/kernels/direct-inl.h"
#include "backends/cpu/kernels/hamming-inl.h"
#include "backends/cpu/kernels/product-inl.h"
#include "backends/cpu/kernels/rounding-inl.h"
#include "backends/cpu/kernels/sketch-inl.h"
#include "backends/cpu/kernels/sketch-tile-inl.h"
#include "backends/cpu/kernels/stream-inl.h"

namespace nearfield::cpu::HWY_NAMESPACE {
namespace {

const Kernels* kernel_table() {
  static const Kernels table{.target = hwy::TargetName(HWY_TARGET),
                             .shape = kProductShape,
                             .score = score,
                             .score_run = score_run,
                             .multiply_codes = multiply_codes,
                             .pack_bits = pack_bits,
                             .sift_bits = sift_bits,
                             .assign = assign,
                             .pack = pack,
                             .estimate = estimate,
                             .sketch_rows = sketch_rows,
                             .round_query = round_query,
                             .rank_sketches = rank_sketches,
                             .sift_batch = sift_batch,
                             .sift_run = sift_run,
                             .pack_sketches = pack_sketches,
                             .sift_tile = sift_tile,
                             .find = find,
                             .read = read,
                             .widen = widen,
                             .narrow = narrow,
                             .scale = scale,
                             .measure = measure};
  return &table;
}

}  // namespace
}  // namespace nearfield::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace nearfield::cpu {

HWY_EXPORT(kernel_table);

const Kernels& best_kernels() { return *HWY_DYNAMIC_DISPATCH(kernel_table)(); }

}  // namespace nearfield::cpu
#endif
