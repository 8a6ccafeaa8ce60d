// The products of one target with sketches, and the tests and estimates that are made from them.
//
// Nibbles are multiplied as they are, unsigned, which no sum of four products can overflow in 16
// bits. What they stand for differs from that by a constant for each target.
#if defined(NEARFIELD_CPU_SKETCH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NEARFIELD_CPU_SKETCH_INL_H
#undef NEARFIELD_CPU_SKETCH_INL_H
#else
#define NEARFIELD_CPU_SKETCH_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "backends/cpu/kernels.h"
#include "backends/cpu/kernels/integers-inl.h"
#include "backends/cpu/kernels/vectors-inl.h"
#include "compute/ranking.h"
#include "compute/sketch.h"

HWY_BEFORE_NAMESPACE();
namespace nearfield::cpu::HWY_NAMESPACE {

using compute::Precision;
using PlacesAbreast = std::array<SketchPlace, kAbreast>;

/// The planes of consecutive rows are prefetched at least this many bytes ahead.
inline constexpr std::size_t kRunLead = 3072;

/// What turns 16 times the product with the high nibbles, plus that with the low ones if the
/// precision has them, into the product with a row's integers.
HWY_INLINE std::int32_t product_offset(const compute::SketchTarget& target, Precision precision) {
  return precision == Precision::kFine ? target.fine_product(0, 0) : target.coarse_product(0);
}

#if HWY_TARGET == HWY_SCALAR  // Its vectors cannot hold a pair.

template <Precision kPrecision, bool kIsRun>
HWY_INLINE void multiply_abreast(const std::int8_t* values, std::size_t bytes,
                                 const PlacesAbreast& rows, std::int32_t* products) {
  for (std::size_t row = 0; row < kAbreast; ++row) {
    std::int32_t sum = 0;
    for (std::size_t i = 0; i < bytes; ++i) {
      const auto high = static_cast<std::int32_t>(rows[row].high[i]);
      const auto low =
          kPrecision == Precision::kFine ? static_cast<std::int32_t>(rows[row].low[i]) : 0;
      sum += ((high & 0xF0) | (low & 0x0F)) * values[i] +
             ((high & 0x0F) << 4 | low >> 4) * values[bytes + i];
    }
    products[row] = sum;
  }
}

#else

/// Writes each row's product, less product_offset, using the widest vectors that a plane fills.
/// In a run, prefetches later rows.
template <Precision kPrecision, bool kIsRun, std::size_t kWidth = 4 * kLanes>
HWY_INLINE void multiply_abreast(const std::int8_t* values, std::size_t bytes,
                                 const PlacesAbreast& rows, std::int32_t* products) {
  if constexpr (kWidth > 16) {
    if (bytes < kWidth) {
      multiply_abreast<kPrecision, kIsRun, kWidth / 2>(values, bytes, rows, products);
      return;
    }
  }
  const hn::CappedTag<std::uint8_t, kWidth> packed;
  const hn::RebindToSigned<decltype(packed)> signed_bytes;
  const hn::Repartition<std::int16_t, decltype(packed)> shorts;
  const hn::Repartition<std::int32_t, decltype(packed)> integers;
  hn::Vec<decltype(integers)> sums[kAbreast];
  for (auto& sum : sums) {
    sum = hn::Zero(integers);
  }
  const std::size_t lead = std::max(kRunLead, 2 * kAbreast * bytes);
  const auto add_vector = [&](std::size_t at, auto first, auto second) HWY_ATTR {
    const auto multiply = [&](const std::byte* plane, auto by_high, auto by_low) HWY_ATTR {
      const auto pairs = hn::LoadU(packed, reinterpret_cast<const std::uint8_t*>(plane) + at);
      return hn::Add(multiply_byte_pairs(shorts, hn::ShiftRight<4>(pairs), by_high),
                     multiply_byte_pairs(shorts, hn::And(pairs, hn::Set(packed, 0x0F)), by_low));
    };
    for (std::size_t line = 0; kIsRun && line < kAbreast * kWidth; line += kCacheLine) {
      __builtin_prefetch(rows[0].high + lead + kAbreast * at + line);
      if constexpr (kPrecision == Precision::kFine) {
        __builtin_prefetch(rows[0].low + lead + kAbreast * at + line);
      }
    }
    HWY_UNROLL(4)
    for (std::size_t row = 0; row < kAbreast; ++row) {
      sums[row] = add_pair_products(integers, multiply(rows[row].high, first, second),
                                    hn::Set(shorts, 16), sums[row]);
      if constexpr (kPrecision == Precision::kFine) {
        sums[row] = add_pair_products(integers, multiply(rows[row].low, second, first),
                                      hn::Set(shorts, 1), sums[row]);
      }
    }
  };

  std::size_t i = 0;
  for (; i + kWidth <= bytes; i += kWidth) {
    add_vector(i, hn::LoadU(signed_bytes, values + i), hn::LoadU(signed_bytes, values + bytes + i));
  }
  if (kWidth > 16 && i < bytes) {
    // The next row may be being written, so the last vector overlaps the one before it.
    const std::size_t at = bytes - kWidth;
    const auto repeated = hn::FirstN(signed_bytes, i - at);
    add_vector(at, hn::IfThenZeroElse(repeated, hn::LoadU(signed_bytes, values + at)),
               hn::IfThenZeroElse(repeated, hn::LoadU(signed_bytes, values + bytes + at)));
  }
  store_totals(integers, sums, products);
}

#endif

/// Writes the product for each row of a batch. `products` has room for a multiple of kAbreast.
template <Precision kPrecision>
HWY_NOINLINE void multiply_batch(const SketchQuery& query, const SketchBatch& rows,
                                 std::int32_t* products) {
  const std::size_t bytes = compute::plane_bytes(query.dim);
  const std::int8_t* values = query.values;
  for (std::size_t first = 0; first < rows.size; first += kAbreast) {
    PlacesAbreast abreast;
    HWY_UNROLL(4)
    for (std::size_t row = 0; row < kAbreast; ++row) {
      abreast[row] = rows.places[std::min(first + row, rows.size - 1)];
    }
    multiply_abreast<kPrecision, false>(values, bytes, abreast, products + first);
  }
}

/// Calls `visit(index, product, row)` for each row of a batch, in order.
template <class Visit>
HWY_INLINE void visit_products(const SketchQuery& query, Precision precision,
                               const SketchBatch& rows, const Visit& visit) {
  std::array<std::int32_t, SketchBatch::kCapacity> products;
  if (precision == Precision::kFine) {
    multiply_batch<Precision::kFine>(query, rows, products.data());
  } else {
    multiply_batch<Precision::kCoarse>(query, rows, products.data());
  }
  const std::int32_t offset = product_offset(query.terms, precision);
  const float unit = compute::SketchFactors::error_unit(query.dim);
  for (std::size_t i = 0, size = rows.size; i < size; ++i) {
    visit(i, products[i] + offset, rows.places[i].factors->at(precision, unit));
  }
}

inline std::size_t rank_sketches(const SketchQuery& query, Precision precision,
                                 const SketchBatch& rows, compute::Key bound, compute::Key* keys) {
  const compute::SketchTarget target = query.terms;
  std::size_t count = 0;
  visit_products(query, precision, rows,
                 [&](std::size_t i, std::int32_t product, const compute::SketchRow& row) HWY_ATTR {
                   const compute::Key key =
                       compute::make_key(target.estimate(product, row), rows.numbers[i]);
                   keys[count] = key;
                   count += static_cast<std::size_t>(key > bound);
                 });
  return count;
}

inline std::size_t sift_batch(const Sieve& sieve, Precision precision, const SketchBatch& rows,
                              std::uint32_t* survivors) {
  const Metric metric = sieve.query->terms.metric;
  std::size_t count = 0;
  visit_products(*sieve.query, precision, rows,
                 [&](std::size_t i, std::int32_t product, const compute::SketchRow& row) HWY_ATTR {
                   survivors[count] = rows.numbers[i];
                   count += static_cast<std::size_t>(sieve.cut.passes(metric, product, row));
                 });
  return count;
}

/// Appends the numbers, from `first` on, of the lanes that pass SketchCut's test. Returns how many.
HWY_INLINE std::size_t sift_lanes(const compute::SketchCut& cut, IntegerVector products,
                                  Vector scales, Vector errors, Vector terms, std::size_t first,
                                  std::uint32_t* survivors) {
  const Floats floats;
  Vector margins =
      hn::MulAdd(hn::Set(floats, cut.per_error), errors, hn::Set(floats, cut.constant));
  margins = hn::MulAdd(hn::Set(floats, cut.per_term), terms, margins);
  margins = hn::MulAdd(hn::ConvertTo(floats, products), scales, margins);
  const auto fails = hn::Lt(margins, hn::Zero(floats));
  if (HWY_LIKELY(hn::AllTrue(floats, fails))) {
    return 0;
  }
  std::array<std::uint8_t, 8> bits;
  hn::StoreMaskBits(floats, fails, bits.data());
  std::size_t count = 0;
  for (std::size_t lane = 0; lane < kLanes; ++lane) {
    survivors[count] = static_cast<std::uint32_t>(first + lane);
    count += (~bits[lane / 8] >> (lane % 8)) & 1U;
  }
  return count;
}

/// Tests a vector's worth of consecutive rows. This is SketchFactors::at and SketchCut::term, lane
/// by lane.
template <Precision kPrecision>
HWY_INLINE std::size_t sift_consecutive(const compute::SketchCut& cut, Metric metric, float unit,
                                        IntegerVector products,
                                        const compute::SketchFactors* factors, std::size_t first,
                                        std::uint32_t* survivors) {
  constexpr bool kIsFine = kPrecision == Precision::kFine;
  const Floats floats;
  const Integers integers;
  Vector packed_bits;
  Vector coarse_squares;
  Vector fine_squares;
  hn::LoadInterleaved3(floats, reinterpret_cast<const float*>(factors), packed_bits, coarse_squares,
                       fine_squares);
  const IntegerVector packed = hn::BitCast(integers, packed_bits);
  const Vector squares = kIsFine ? fine_squares : coarse_squares;
  const Vector scales = hn::BitCast(floats, hn::And(packed, hn::Set(integers, ~0xFFFF)));
  const IntegerVector units = hn::And(packed, hn::Set(integers, kIsFine ? 0xFF : 0xFF00));
  const Vector errors = hn::Mul(
      hn::Mul(hn::ConvertTo(floats, units), hn::Set(floats, kIsFine ? unit : unit / 16)), scales);
  const Vector shrunk = hn::Mul(squares, hn::Set(floats, compute::SketchCut::kShrink));
  const Vector terms = metric == Metric::kDot
                           ? hn::Sqrt(squares)
                           : hn::Mul(hn::MulSub(errors, errors, shrunk), hn::Set(floats, 0.5F));
  return sift_lanes(cut, products, scales, errors, terms, first, survivors);
}

/// Writes the products of `count` consecutive rows, a multiple of kAbreast, and prefetches what
/// follows them.
template <Precision kPrecision>
HWY_NOINLINE void multiply_run(const std::int8_t* values, std::size_t bytes, SketchPlace place,
                               std::size_t count, std::int32_t* products) {
  for (std::size_t row = 0; row < count; row += kAbreast, place = place.after(kAbreast, bytes)) {
    __builtin_prefetch(place.factors + kRunLead / 32);
    multiply_abreast<kPrecision, true>(
        values, bytes, {place, place.after(1, bytes), place.after(2, bytes), place.after(3, bytes)},
        products + row);
  }
}

template <Precision kPrecision>
std::size_t sift_run_at(const Sieve& sieve, SketchPlace place, Range rows,
                        std::uint32_t* survivors) {
  constexpr std::size_t kStepRows = 32;
  const SketchQuery query = *sieve.query;
  const compute::SketchCut cut = sieve.cut;
  const Integers integers;
  const std::size_t bytes = compute::plane_bytes(query.dim);
  const float unit = compute::SketchFactors::error_unit(query.dim);
  const IntegerVector offset = hn::Set(integers, product_offset(query.terms, kPrecision));
  std::size_t count = 0;
  while (rows.size() >= std::max(kLanes, kAbreast)) {
    const std::size_t step = rows.size() >= kStepRows ? kStepRows : std::max(kLanes, kAbreast);
    alignas(kCacheLine) std::array<std::int32_t, kStepRows> products;
    multiply_run<kPrecision>(query.values, bytes, place, step, products.data());
    for (std::size_t row = 0; row < step; row += kLanes) {
      count += sift_consecutive<kPrecision>(
          cut, query.terms.metric, unit, hn::Add(hn::Load(integers, &products[row]), offset),
          place.factors + row, rows.first + row, survivors + count);
    }
    place = place.after(step, bytes);
    rows.first += step;
  }
  for (; rows.first < rows.last; ++rows.first) {
    survivors[count++] = static_cast<std::uint32_t>(rows.first);
  }
  return count;
}

inline std::size_t sift_run(const Sieve& sieve, Precision precision, const SketchPlace& start,
                            Range rows, std::uint32_t* survivors) {
  return precision == Precision::kFine
             ? sift_run_at<Precision::kFine>(sieve, start, rows, survivors)
             : sift_run_at<Precision::kCoarse>(sieve, start, rows, survivors);
}

}  // namespace nearfield::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
