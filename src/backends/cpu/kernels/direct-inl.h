// The direct score of compute/scoring.h.
//
// A row has one vector of partial sums, which takes its elements in order and is added up at the
// end. A row from each quarter of a batch or run goes side by side, to hide latency, but their sums
// never mix, so a row's score has the same bits whichever rows it is scored with.
#if defined(NEARFIELD_CPU_DIRECT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NEARFIELD_CPU_DIRECT_INL_H
#undef NEARFIELD_CPU_DIRECT_INL_H
#else
#define NEARFIELD_CPU_DIRECT_INL_H
#endif

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <type_traits>

#include "backends/cpu/kernels.h"
#include "backends/cpu/kernels/codes-inl.h"
#include "backends/cpu/kernels/hamming-inl.h"
#include "backends/cpu/kernels/vectors-inl.h"
#include "compute/scoring.h"

HWY_BEFORE_NAMESPACE();
namespace nearfield::cpu::HWY_NAMESPACE {

struct Products {
  template <class Lanes>
  static HWY_INLINE Lanes add(Lanes sum, Lanes row, Lanes query) {
    return hn::MulAdd(row, query, sum);
  }
};

struct SquaredDifferences {
  template <class Lanes>
  static HWY_INLINE Lanes add(Lanes sum, Lanes row, Lanes query) {
    const Lanes difference = hn::Sub(query, row);
    return hn::MulAdd(difference, difference, sum);
  }
};

/// Unlike squares, these cannot underflow: their sum is zero only for a duplicate of the query.
struct AbsoluteDifferences {
  template <class Lanes>
  static HWY_INLINE Lanes add(Lanes sum, Lanes row, Lanes query) {
    return hn::Add(sum, hn::Abs(hn::Sub(query, row)));
  }
};

/// Rows that go side by side, and what to prefetch while each one's start is read.
struct Abreast {
  std::array<const std::byte*, kStreams> rows;
  std::array<const std::byte*, kStreams> upcoming;
};

/// How many bytes ahead rows are prefetched into the L1 cache.
inline constexpr std::size_t kNearLead = 256;
/// A run is also prefetched into the L2 cache, which can have many more lines in flight.
inline constexpr std::size_t kFarLead = 2048;

/// Sums `Terms` for kStreams rows of at least one vector each, into totals that are `gap` apart.
template <class Terms, class Element, bool kIsRun, class Tag>
HWY_INLINE void sum_abreast(Tag tag, const float* query, std::size_t dim, const Abreast& abreast,
                            float* totals, std::size_t gap) {
  constexpr std::size_t kWidth = hn::MaxLanes(Tag());
  constexpr std::size_t kLine = kCacheLine / sizeof(Element);
  std::array<const Element*, kStreams> elements;
  hn::Vec<Tag> sums[kStreams];
  for (std::size_t row = 0; row < kStreams; ++row) {
    elements[row] = reinterpret_cast<const Element*>(abreast.rows[row]);
    sums[row] = hn::Zero(tag);
  }
  const auto add_vector = [&](std::size_t at) HWY_ATTR {
    const auto wanted = hn::LoadU(tag, query + at);
    for (std::size_t row = 0; row < kStreams; ++row) {
      sums[row] = Terms::add(sums[row], load(tag, elements[row] + at), wanted);
    }
  };

  const auto prefetch = [&](std::size_t at) HWY_ATTR {
    for (const std::byte* row : abreast.upcoming) {
      hwy::Prefetch(row + at * sizeof(Element));
      if constexpr (kIsRun) {
        __builtin_prefetch(row + at * sizeof(Element) + kFarLead, 0, 2);
      }
    }
  };

  std::size_t i = 0;
  for (; i + kLine <= dim; i += kLine) {
    prefetch(i);
    for (std::size_t part = 0; part < kLine; part += kWidth) {
      add_vector(i + part);
    }
  }
  if (i < dim) {
    prefetch(i);
  }
  for (; i + kWidth <= dim; i += kWidth) {
    add_vector(i);
  }
  if (i < dim) {
    // Nothing past a row may be read, so the last vector overlaps the one before it.
    const auto repeated = hn::FirstN(tag, kWidth - (dim - i));
    const auto wanted = hn::IfThenZeroElse(repeated, hn::LoadU(tag, query + dim - kWidth));
    for (std::size_t row = 0; row < kStreams; ++row) {
      const auto last = hn::IfThenZeroElse(repeated, load(tag, elements[row] + dim - kWidth));
      sums[row] = Terms::add(sums[row], last, wanted);
    }
  }
  for (std::size_t row = 0; row < kStreams; ++row) {
    totals[row * gap] = hn::GetLane(hn::SumOfLanes(tag, sums[row]));
  }
}

/// Sums `Terms` for each row, in the widest vectors that a row fills.
template <class Terms, class Element, std::size_t kWidth = kLanes, class Rows>
HWY_NOINLINE void sum_rows(const float* query, std::size_t dim, const Rows& rows, float* sums) {
  if constexpr (kWidth > 1) {
    if (dim < kWidth) {
      sum_rows<Terms, Element, (kWidth > 4 ? 4 : 1)>(query, dim, rows, sums);
      return;
    }
  }
  // Short, scattered rows prefetch a later row of their stream. Others prefetch the bytes that
  // follow.
  constexpr bool kIsRun = std::is_same_v<Rows, RowRun>;
  const std::size_t row_bytes = dim * sizeof(Element);
  const bool leaps = !kIsRun && row_bytes <= 2 * kNearLead;
  const std::size_t ahead = leaps ? ceil_div(kNearLead, row_bytes) : 0;

  const hn::CappedTag<float, kWidth> tag;
  const std::size_t gap = rows.size / kStreams;
  Abreast abreast;
  for (std::size_t row = 0; row < gap; ++row) {
    for (std::size_t stream = 0; stream < kStreams; ++stream) {
      abreast.rows[stream] = rows.vector(stream * gap + row);
      abreast.upcoming[stream] = leaps ? rows.vector(stream * gap + std::min(row + ahead, gap - 1))
                                       : abreast.rows[stream] + kNearLead;
    }
    sum_abreast<Terms, Element, kIsRun>(tag, query, dim, abreast, sums + row, gap);
  }
  if (const std::size_t done = gap * kStreams; done < rows.size) {
    // Fill the spare streams with the last row. A single row is bound by latency, so that is free.
    for (std::size_t i = 0; i < kStreams; ++i) {
      abreast.rows[i] = rows.vector(std::min(done + i, rows.size - 1));
      abreast.upcoming[i] = abreast.rows[i] + (leaps ? 0 : kNearLead);
    }
    std::array<float, kStreams> rest;
    sum_abreast<Terms, Element, false>(tag, query, dim, abreast, rest.data(), 1);
    std::copy_n(rest.begin(), rows.size - done, sums + done);
  }
}

/// The squared distance between a unit query and a row that is scaled to unit length.
template <class Element>
float squared_chord(const float* query, const Element* row, std::size_t dim, float norm) {
  const Floats floats;
  const float scale = 1 / norm;
  Vector sums = hn::Zero(floats);
  std::size_t i = 0;
  for (; i + kLanes <= dim; i += kLanes) {
    const Vector difference =
        hn::MulSub(load(floats, row + i), hn::Set(floats, scale), hn::LoadU(floats, query + i));
    sums = hn::MulAdd(difference, difference, sums);
  }
  float sum = hn::GetLane(hn::SumOfLanes(floats, sums));
  for (; i < dim; ++i) {
    const float difference = to_float(row[i]) * scale - query[i];
    sum += difference * difference;
  }
  return sum;
}

/// The merit for any sum, including one that fails sum_is_sound.
template <class Element>
HWY_NOINLINE float careful_merit(const compute::RowFormat& format, const float* query,
                                 const std::byte* row, float norm, float sum) {
  if (std::isnan(norm)) {
    return norm;
  }
  if (compute::sum_is_sound(format.metric, sum, norm)) {
    const float merit = compute::merit_from_sum(format.metric, sum, norm);
    if (format.metric != Metric::kCosine || merit < compute::least_near_cosine(format.dim)) {
      return merit;
    }
    return compute::cosine_from_chord<Element>(
        squared_chord(query, reinterpret_cast<const Element*>(row), format.dim, norm));
  }
  if (format.metric == Metric::kEuclidean) {
    // Avoid slow float64 for duplicates of the query, which can be most of a corpus.
    float differences = 0;
    sum_rows<AbsoluteDifferences, Element>(query, format.dim, RowRun{.size = 1, .vectors = row},
                                           &differences);
    if (differences == 0) {
      return 0;
    }
  }
  return compute::wide_merit(format.metric, reinterpret_cast<const Element*>(row), query,
                             format.dim);
}

/// Replaces a vector of sums by their merits, provided that all are sound and no cosine is near 1.
/// This is sum_is_sound and merit_from_sum, lane by lane and to the bit.
HWY_INLINE bool replace_sound_sums(const compute::RowFormat& format, const float* row_norms,
                                   float* sums) {
  const Metric metric = format.metric;
  const Floats floats;
  const Vector sum = hn::LoadU(floats, sums);
  const Vector norm = hn::LoadU(floats, row_norms);
  auto sound = hn::And(hn::Eq(norm, norm), hn::Lt(hn::Abs(sum), hn::Inf(floats)));
  Vector merit = sum;
  if (metric == Metric::kCosine) {
    sound = hn::And(hn::Ge(norm, hn::Set(floats, compute::kShortestNorm)),
                    hn::Le(norm, hn::Set(floats, compute::kLongestNorm)));
    merit = hn::Max(hn::Div(sum, norm), hn::Set(floats, -1.0F));
    sound = hn::And(sound, hn::Lt(merit, hn::Set(floats, compute::least_near_cosine(format.dim))));
  } else if (metric == Metric::kEuclidean) {
    const Vector least = hn::Set(floats, compute::kShortestNorm * compute::kShortestNorm);
    sound = hn::And(sound, hn::Ge(sum, least));
    merit = hn::Neg(hn::Sqrt(sum));
  }
  if (!hn::AllTrue(floats, sound)) {
    return false;
  }
  hn::StoreU(merit, floats, sums);
  return true;
}

template <class Element, class Rows>
void score_as(const compute::RowFormat& format, const float* query, const Rows& rows,
              float* merits) {
  if (format.metric == Metric::kEuclidean) {
    sum_rows<SquaredDifferences, Element>(query, format.dim, rows, merits);
  } else {
    sum_rows<Products, Element>(query, format.dim, rows, merits);
  }
  for (std::size_t first = 0; first < rows.size; first += kLanes) {
    const std::size_t last = std::min(first + kLanes, rows.size);
    if (last - first == kLanes && replace_sound_sums(format, &rows.norms[first], merits + first)) {
      continue;
    }
    for (std::size_t i = first; i < last; ++i) {
      merits[i] = careful_merit<Element>(format, query, rows.vector(i), rows.norms[i], merits[i]);
    }
  }
}

template <class Rows>
void score_floats(const compute::RowFormat& format, const float* query, const Rows& rows,
                  float* merits) {
  if (format.storage == Storage::kF16) {
    score_as<Half>(format, query, rows, merits);
  } else {
    score_as<float>(format, query, rows, merits);
  }
}

inline void score(const compute::RowFormat& format, const float* query, const RowBatch& rows,
                  float* merits) {
  if (format.metric == Metric::kHamming) {
    score_bits(format, query, rows, merits);
  } else if (format.is_coded()) {
    score_codes(format, query, rows, merits);
  } else {
    score_floats(format, query, rows, merits);
  }
}

inline void score_run(const compute::RowFormat& format, const float* query, const RowRun& rows,
                      float* merits) {
  if (format.metric == Metric::kHamming) {
    score_bits(format, query, rows, merits);
  } else {
    score_floats(format, query, rows, merits);
  }
}

}  // namespace nearfield::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
