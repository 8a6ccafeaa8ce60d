// The order of results, shared by every back end.
#pragma once

#include <cmath>
#include <cstdint>

#include "base/portable.h"

namespace nearfield::compute {

inline constexpr std::uint32_t kNoRow = 0xFFFF'FFFF;
inline constexpr float kInfinity = HUGE_VALF;

/// A score and its row packed into one integer; the greater key is the better result. The score is
/// held as a *merit*, for which higher is always better: a similarity, or a negated distance.
using Key = std::uint64_t;

/// Below every result's key.
inline constexpr Key kNoKey = 0;

/// `merit` must not be NaN.
NEARFIELD_PORTABLE Key make_key(float merit, std::uint32_t row) {
  const auto bits = bits_as<std::uint32_t>(merit + 0.0F);  // The sum turns -0 into 0.
  const std::uint32_t ordered = (bits >> 31) != 0 ? ~bits : bits | 0x8000'0000U;
  return Key{ordered} << 32 | ~row;
}

NEARFIELD_PORTABLE std::uint32_t row_of(Key key) { return ~static_cast<std::uint32_t>(key); }

NEARFIELD_PORTABLE float merit_of(Key key) {
  const auto ordered = static_cast<std::uint32_t>(key >> 32);
  return bits_as<float>((ordered >> 31) != 0 ? ordered & 0x7FFF'FFFFU : ~ordered);
}

/// The key that a row beats if and only if it has at least this merit.
NEARFIELD_PORTABLE Key floor_key(float merit) { return make_key(merit, kNoRow); }

/// Turns a merit into a score, or a score into a merit.
NEARFIELD_PORTABLE float flip_if(bool lower_is_better, float value) {
  return lower_is_better ? 0.0F - value : value;
}

/// The status of a query that is only padding, and is not searched. It is reported as kOk.
inline constexpr std::int32_t kSkipped = -1;

/// The device addresses to which ranked results are written.
struct ResultSlots {
  std::int64_t* rows;
  float* scores;
  std::int64_t* counts;
  std::int32_t* status;
  std::size_t width;
  bool lower_is_better;

  /// The slots from this query on.
  [[nodiscard]] NEARFIELD_PORTABLE ResultSlots from(std::size_t query) const {
    return {rows + query * width, scores + query * width, counts + query, status + query, width,
            lower_is_better};
  }

  /// Fills one slot. kNoKey gives the padding.
  NEARFIELD_PORTABLE void write(std::size_t query, std::size_t rank, Key key) const {
    const std::size_t slot = query * width + rank;
    rows[slot] = key != kNoKey ? std::int64_t{row_of(key)} : -1;
    scores[slot] = flip_if(lower_is_better, key != kNoKey ? merit_of(key) : -kInfinity);
  }

  NEARFIELD_PORTABLE void write_summary(std::size_t query, std::size_t count,
                                        std::int32_t query_status) const {
    counts[query] = static_cast<std::int64_t>(count);
    status[query] = query_status == kSkipped ? 0 : query_status;
  }
};

/// Whether `row` is among the ascending row numbers from `first` up to `last`.
NEARFIELD_PORTABLE bool is_listed(const std::uint32_t* first, const std::uint32_t* last,
                                  std::uint32_t row) {
  while (first != last) {
    const std::uint32_t* middle = first + (last - first) / 2;
    if (*middle == row) {
      return true;
    }
    if (*middle < row) {
      first = middle + 1;
    } else {
      last = middle;
    }
  }
  return false;
}

/// Whether `row` is in a bitmap. A null bitmap passes every row.
NEARFIELD_PORTABLE bool passes(const std::uint32_t* mask, std::uint32_t row) {
  return mask == nullptr || ((mask[row / 32] >> (row % 32)) & 1U) != 0;
}

}  // namespace nearfield::compute
