// The direct score of compute/scoring.h.
//
// A row has one vector of partial sums, which takes its elements in order and is added up at the
// end. A row from each quarter of the batch goes side by side, to hide latency, but they never mix,
// so a row gets the same bits whatever company it is scored in.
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

#include "backends/cpu/kernels.h"
#include "backends/cpu/kernels/codes-inl.h"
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

/// Unlike squares, these cannot underflow: their sum is zero only for a copy of the query.
struct AbsoluteDifferences {
  template <class Lanes>
  static HWY_INLINE Lanes add(Lanes sum, Lanes row, Lanes query) {
    return hn::Add(sum, hn::Abs(hn::Sub(query, row)));
  }
};

/// Rows that go side by side, and what to prefetch meanwhile.
struct Abreast {
  const std::byte* const* rows;
  const std::byte* const* upcoming;
  std::size_t lead;  ///< Bytes from the start of an upcoming row.
  float* sums;
  std::size_t gap;  ///< From one row's entry to the next one's, in all three arrays.
  bool is_dense;    ///< As RowBatch has it.
};

/// A dense stream is also fetched this far ahead into the second cache, which can wait for many
/// more lines at once than the first.
inline constexpr std::size_t kStreamLead = 2048;

/// Sums `Terms` for kStreams rows of at least one vector each.
template <class Terms, class Element, class Tag>
HWY_INLINE void sum_abreast(Tag tag, const float* query, std::size_t dim, const Abreast& abreast) {
  constexpr std::size_t kWidth = hn::MaxLanes(Tag());
  constexpr std::size_t kLine = kCacheLine / sizeof(Element);
  std::array<const Element*, kStreams> elements;
  std::array<const std::byte*, kStreams> upcoming;
  hn::Vec<Tag> sums[kStreams];
  for (std::size_t row = 0; row < kStreams; ++row) {
    elements[row] = reinterpret_cast<const Element*>(abreast.rows[row * abreast.gap]);
    upcoming[row] = abreast.upcoming[row * abreast.gap] + abreast.lead;
    sums[row] = hn::Zero(tag);
  }
  const auto add_vector = [&](std::size_t at) HWY_ATTR {
    const auto wanted = hn::LoadU(tag, query + at);
    for (std::size_t row = 0; row < kStreams; ++row) {
      sums[row] = Terms::add(sums[row], load(tag, elements[row] + at), wanted);
    }
  };

  const auto prefetch = [&](std::size_t at) HWY_ATTR {
    for (const std::byte* row : upcoming) {
      hwy::Prefetch(row + at * sizeof(Element));
      if (abreast.is_dense) {
        __builtin_prefetch(row + at * sizeof(Element) + kStreamLead, 0, 2);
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
    abreast.sums[row * abreast.gap] = hn::GetLane(hn::SumOfLanes(tag, sums[row]));
  }
}

/// Sums `Terms` for each row, in the widest vectors that a row fills.
template <class Terms, class Element, std::size_t kWidth = kLanes>
HWY_NOINLINE void sum_rows(const float* query, std::size_t dim, const std::byte* const* rows,
                           std::size_t count, bool is_dense, float* sums) {
  if constexpr (kWidth > 1) {
    if (dim < kWidth) {
      sum_rows<Terms, Element, (kWidth > 4 ? 4 : 1)>(query, dim, rows, count, is_dense, sums);
      return;
    }
  }
  // Short rows prefetch a later row of their stream, wherever it is, and long ones their own rest.
  constexpr std::size_t kPrefetchBytes = 256;
  const std::size_t row_bytes = dim * sizeof(Element);
  const bool is_short = row_bytes <= 2 * kPrefetchBytes;
  const std::size_t ahead = is_short ? ceil_div(kPrefetchBytes, row_bytes) : 0;
  const std::size_t lead = is_short ? 0 : kPrefetchBytes;

  const hn::CappedTag<float, kWidth> tag;
  const std::size_t gap = count / kStreams;
  for (std::size_t row = 0; row < gap; ++row) {
    const std::size_t upcoming = std::min(row + ahead, gap - 1);
    sum_abreast<Terms, Element>(tag, query, dim,
                                {rows + row, rows + upcoming, lead, sums + row, gap, is_dense});
  }
  if (const std::size_t done = gap * kStreams; done < count) {
    // A row alone is bound by latency, so copies of it cost nothing.
    std::array<const std::byte*, kStreams> rest;
    std::array<float, kStreams> rest_sums;
    for (std::size_t i = 0; i < kStreams; ++i) {
      rest[i] = rows[std::min(done + i, count - 1)];
    }
    sum_abreast<Terms, Element>(tag, query, dim,
                                {rest.data(), rest.data(), lead, rest_sums.data(), 1, false});
    std::copy_n(rest_sums.begin(), count - done, sums + done);
  }
}

/// The merit for any sum, sound or not.
template <class Element>
HWY_NOINLINE float careful_merit(const compute::RowFormat& format, const float* query,
                                 const std::byte* row, float norm, float sum) {
  if (std::isnan(norm)) {
    return norm;
  }
  if (compute::sum_is_sound(format.metric, sum, norm)) {
    return compute::merit_from_sum(format.metric, sum, norm);
  }
  if (format.metric == Metric::kEuclidean) {
    // Copies of the query can be most of a corpus, and float64 is slow.
    float differences = 0;
    sum_rows<AbsoluteDifferences, Element>(query, format.dim, &row, 1, false, &differences);
    if (differences == 0) {
      return 0;
    }
  }
  return compute::wide_merit(format.metric, reinterpret_cast<const Element*>(row), query,
                             format.dim);
}

/// Replaces a vector of sums by their merits, provided that all are sound. This is sum_is_sound
/// and merit_from_sum, lane by lane and to the bit.
HWY_INLINE bool replace_sound_sums(Metric metric, const float* row_norms, float* sums) {
  const Floats floats;
  const Vector sum = hn::LoadU(floats, sums);
  const Vector norm = hn::LoadU(floats, row_norms);
  auto sound = hn::And(hn::Eq(norm, norm), hn::Lt(hn::Abs(sum), hn::Inf(floats)));
  Vector merit = sum;
  if (metric == Metric::kCosine) {
    sound = hn::And(hn::Ge(norm, hn::Set(floats, compute::kShortestNorm)),
                    hn::Le(norm, hn::Set(floats, compute::kLongestNorm)));
    merit = hn::Clamp(hn::Div(sum, norm), hn::Set(floats, -1.0F), hn::Set(floats, 1.0F));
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

template <class Element>
void score_as(const compute::RowFormat& format, const float* query, const RowBatch& rows,
              float* merits) {
  if (format.metric == Metric::kEuclidean) {
    sum_rows<SquaredDifferences, Element>(query, format.dim, rows.vectors.data(), rows.size,
                                          rows.is_dense, merits);
  } else {
    sum_rows<Products, Element>(query, format.dim, rows.vectors.data(), rows.size, rows.is_dense,
                                merits);
  }
  for (std::size_t first = 0; first < rows.size; first += kLanes) {
    const std::size_t last = std::min(first + kLanes, rows.size);
    if (last - first == kLanes &&
        replace_sound_sums(format.metric, &rows.norms[first], merits + first)) {
      continue;
    }
    for (std::size_t i = first; i < last; ++i) {
      merits[i] = careful_merit<Element>(format, query, rows.vectors[i], rows.norms[i], merits[i]);
    }
  }
}

inline void score(const compute::RowFormat& format, const float* query, const RowBatch& rows,
                  float* merits) {
  if (format.is_coded()) {
    score_codes(format, query, rows, merits);
  } else if (format.storage == Storage::kF16) {
    score_as<Half>(format, query, rows, merits);
  } else {
    score_as<float>(format, query, rows, merits);
  }
}

}  // namespace nearfield::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
