// Rounds rows to the sketches of compute/sketch.h, and queries to targets.
#if defined(NEARFIELD_CPU_ROUNDING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NEARFIELD_CPU_ROUNDING_INL_H
#undef NEARFIELD_CPU_ROUNDING_INL_H
#else
#define NEARFIELD_CPU_ROUNDING_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "backends/cpu/kernels.h"
#include "backends/cpu/kernels/integers-inl.h"
#include "backends/cpu/kernels/vectors-inl.h"
#include "compute/sketch.h"

HWY_BEFORE_NAMESPACE();
namespace nearfield::cpu::HWY_NAMESPACE {

/// Writes a row's residual, and returns its greatest magnitude. `factor` scales the row.
template <class Element>
HWY_INLINE float find_residual(const Element* row, float factor, const float* centre,
                               std::size_t dim, float* residual) {
  const Floats floats;
  const Vector factors = hn::Set(floats, factor);
  Vector largest = hn::Zero(floats);
  std::size_t i = 0;
  HWY_UNROLL(4)
  for (; i + kLanes <= dim; i += kLanes) {
    prefetch_ahead(row + i);
    const Vector value = hn::MulSub(load(floats, row + i), factors, hn::LoadU(floats, centre + i));
    hn::Store(value, floats, residual + i);
    largest = hn::Max(largest, hn::Abs(value));
  }
  float result = hn::GetLane(hn::MaxOfLanes(floats, largest));
  for (; i < dim; ++i) {
    residual[i] = to_float(row[i]) * factor - centre[i];
    result = std::max(result, std::abs(residual[i]));
  }
  return result;
}

#if HWY_TARGET == HWY_SCALAR  // Its vectors cannot hold a pair.

inline void round_residual(const float* residual, std::uint32_t dim,
                           compute::SketchRounder& rounder, const SketchPlace& place) {
  const std::size_t bytes = compute::plane_bytes(dim);
  const auto bits_at = [&](std::size_t i) { return i < dim ? rounder.round(residual[i]) : 128U; };
  for (std::size_t i = 0; i < bytes; ++i) {
    const std::uint32_t first = bits_at(i);
    const std::uint32_t second = bits_at(i + bytes);
    place.high[i] = compute::SketchRounder::high_byte(first, second);
    place.low[i] = compute::SketchRounder::low_byte(first, second);
  }
}

#else

/// Writes the low byte of each lane.
template <class Words>
HWY_INLINE void store_low_bytes(Words words, std::byte* out) {
  const hn::Rebind<std::uint8_t, Floats> bytes;
  hn::StoreU(hn::TruncateTo(bytes, words), bytes, reinterpret_cast<std::uint8_t*>(out));
}

/// Rounds `count` elements of each half of a residual, in 16-bit fixed point: the high byte is an
/// element's bits, and the low byte its rounding error. Writes the sums of the squares of the fine
/// integers, the coarse ones, and the errors of both in 256ths of a step.
HWY_INLINE void round_pairs(const float* first, const float* second, std::size_t count,
                            float factor, const SketchPlace& place, std::int32_t* totals) {
  const Floats floats;
  const hn::RebindToUnsigned<Floats> words;
  const hn::Repartition<std::uint16_t, Floats> halfwords;
  const Shorts shorts;
  // Adding 1.5 x 2^23 leaves the rounded integer in a float's low bits. The rest adds 128.5 steps.
  const auto to_fixed_point = [&](const float* values) HWY_ATTR {
    return hn::BitCast(words, hn::MulAdd(hn::Load(floats, values), hn::Set(floats, 256 * factor),
                                         hn::Set(floats, 0x1.8p23F + 128.5F * 256)));
  };
  IntegerVector sums[kAbreast];
  for (IntegerVector& sum : sums) {
    sum = hn::Zero(Integers());
  }
  for (std::size_t i = 0; i < count; i += kLanes) {
    const auto fixed =
        hn::OddEven(hn::BitCast(halfwords, hn::ShiftLeft<16>(to_fixed_point(second + i))),
                    hn::BitCast(halfwords, to_fixed_point(first + i)));
    const auto bits = hn::ShiftRight<8>(fixed);
    const auto high = hn::And(bits, hn::Set(halfwords, 0xF0));
    const auto low = hn::BitCast(words, hn::Xor(bits, high));
    const auto add_squares = [&](IntegerVector& sum, auto values, std::int16_t zero) HWY_ATTR {
      const auto centred = hn::Sub(hn::BitCast(shorts, values), hn::Set(shorts, zero));
      sum = add_pair_products(Integers(), centred, centred, sum);
    };
    add_squares(sums[0], bits, 128);
    add_squares(sums[1], high, 120);
    add_squares(sums[2], hn::And(fixed, hn::Set(halfwords, 0xFF)), 128);
    add_squares(sums[3], hn::And(fixed, hn::Set(halfwords, 0xFFF)), 8 * 256 + 128);
    const auto high_pair = hn::BitCast(words, high);
    store_low_bytes(hn::Or(high_pair, hn::ShiftRight<20>(high_pair)), place.high + i);
    store_low_bytes(hn::Or(low, hn::ShiftRight<12>(low)), place.low + i);
  }
  store_totals(Integers(), sums, totals);
}

/// Writes the planes of a residual that is padded with zeros, and sets the rounder's sums.
HWY_INLINE void round_residual(const float* residual, std::uint32_t dim,
                               compute::SketchRounder& rounder, const SketchPlace& place) {
  constexpr std::size_t kMostPairs = 192;  // The squares of more coarse errors could overflow.
  const std::size_t bytes = compute::plane_bytes(dim);
  // Padding belongs in no sum, but at the coarse precision it stands for 8 steps.
  const auto padding = static_cast<std::int64_t>(2 * bytes - dim);
  std::array<std::int64_t, kAbreast> sums{0, -padding * 8 * 8, 0, -padding * 2048 * 2048};
  const float factor = rounder.scale > 0 ? 1 / rounder.scale : 0.0F;
  for (std::size_t i = 0; i < bytes; i += kMostPairs) {
    std::array<std::int32_t, kAbreast> totals;
    round_pairs(residual + i, residual + bytes + i, std::min(kMostPairs, bytes - i), factor,
                {place.high + i, place.low + i, place.factors}, totals.data());
    for (std::size_t sum = 0; sum < kAbreast; ++sum) {
      sums[sum] += totals[sum];
    }
  }
  rounder.fine_squares = static_cast<std::int32_t>(sums[0]);
  rounder.coarse_squares = static_cast<std::int32_t>(sums[1]);
  // Fixed point moves an element by up to b = 1/512 step, and (a + b)^2 <= 129 (a^2 / 128 + b^2).
  // A coarse error has more than b to spare.
  rounder.fine_error = 129 * 0x1p-23F * static_cast<float>(sums[2] + 32 * std::int64_t{dim});
  rounder.coarse_error = 0x1p-16F * static_cast<float>(sums[3]);
}

#endif

/// Takes kRoundedTogether rows through each stage in turn, since a stage starts by waiting for the
/// one before it.
template <class Element>
void sketch_as(const compute::RowFormat& format, const float* centre, const RowRun& rows,
               const SketchPlace& place, float* scratch) {
  const std::uint32_t dim = format.dim;
  const std::size_t bytes = compute::plane_bytes(dim);
  std::fill_n(scratch, kRoundedTogether * 2 * bytes, 0.0F);
  for (std::size_t first = 0; first < rows.size; first += kRoundedTogether) {
    const std::size_t count = std::min(kRoundedTogether, rows.size - first);
    std::array<compute::SketchRounder, kRoundedTogether> rounders;
    const SketchPlace upcoming = place.after(first + kRoundedTogether, bytes);
    for (std::size_t line = 0; line < kRoundedTogether * bytes; line += kCacheLine) {
      __builtin_prefetch(upcoming.high + line, 1);
      __builtin_prefetch(upcoming.low + line, 1);
    }
    __builtin_prefetch(upcoming.factors + kRoundedTogether, 1);
    for (std::size_t i = 0; i < count; ++i) {
      const float norm = format.metric == Metric::kCosine ? rows.norms[first + i] : 1.0F;
      const float largest = find_residual(reinterpret_cast<const Element*>(rows.vector(first + i)),
                                          1 / norm, centre, dim, scratch + i * 2 * bytes);
      rounders[i] = compute::SketchRounder::for_row(largest, norm, dim);
    }
    for (std::size_t i = 0; i < count; ++i) {
      round_residual(scratch + i * 2 * bytes, dim, rounders[i], place.after(first + i, bytes));
    }
    for (std::size_t i = 0; i < count; ++i) {
      place.factors[first + i] = rounders[i].factors(dim);
    }
  }
}

inline void sketch_rows(const compute::RowFormat& format, const float* centre, const RowRun& rows,
                        const SketchPlace& place, float* scratch) {
  if (format.storage == Storage::kF16) {
    sketch_as<Half>(format, centre, rows, place, scratch);
  } else {
    sketch_as<float>(format, centre, rows, place, scratch);
  }
}

/// Does what compute::TargetRounder::round does, for all the elements.
inline SketchQuery round_query(const compute::RowFormat& format, const float* centre,
                               const float* query, std::int8_t* values) {
  const Floats floats;
  const Integers integers;
  const hn::Rebind<std::int8_t, Floats> bytes;
  const auto count = round_up<std::size_t>(format.dim, kLanes);
  const Vector share = hn::Set(floats, format.metric == Metric::kDot ? 0.0F : 1.0F);
  const auto residual_at = [&](std::size_t i) HWY_ATTR {
    return hn::NegMulAdd(share, hn::LoadU(floats, centre + i), hn::LoadU(floats, query + i));
  };
  const auto total = [](auto sums) HWY_ATTR {
    return hn::GetLane(hn::SumOfLanes(hn::DFromV<decltype(sums)>(), sums));
  };

  Vector largest = hn::Zero(floats);
  Vector offset = hn::Zero(floats);
  Vector centre_squares = hn::Zero(floats);
  for (std::size_t i = 0; i < count; i += kLanes) {
    const Vector middle = hn::LoadU(floats, centre + i);
    largest = hn::Max(largest, hn::Abs(residual_at(i)));
    offset = hn::MulAdd(hn::LoadU(floats, query + i), middle, offset);
    centre_squares = hn::MulAdd(middle, middle, centre_squares);
  }
  auto rounder =
      compute::TargetRounder::for_query(hn::GetLane(hn::MaxOfLanes(floats, largest)), format.dim);
  rounder.offset = total(offset);
  rounder.centre_squares = total(centre_squares);

  IntegerVector sum = hn::Zero(integers);
  IntegerVector squares = hn::Zero(integers);
  Vector error = hn::Zero(floats);
  const Vector factor = hn::Set(floats, 1 / rounder.scale);
  const std::size_t rounded = std::isnan(rounder.scale) ? 0 : count;
  for (std::size_t i = 0; i < rounded; i += kLanes) {
    const Vector steps = hn::Mul(residual_at(i), factor);
    const IntegerVector integer = hn::NearestInt(steps);
    const Vector difference = hn::Sub(steps, hn::ConvertTo(floats, integer));
    sum = hn::Add(sum, integer);
    squares = hn::Add(squares, hn::Mul(integer, integer));
    error = hn::MulAdd(difference, difference, error);
    hn::StoreU(hn::DemoteTo(bytes, integer), bytes, values + i);
  }
  std::fill(values + rounded, values + 2 * compute::plane_bytes(format.dim), 0);
  rounder.sum = total(sum);
  rounder.squares = total(squares);
  rounder.error = total(error);
  return {rounder.target(format.metric, format.dim), values, format.dim};
}

}  // namespace nearfield::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
