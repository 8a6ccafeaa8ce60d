#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "base/cancellation.h"
#include "collection/filter/column_chunk.h"

namespace nearfield::collection {

/// Numbers the distinct values of a whole column in ascending order, as Lucene's global ordinals
/// do, so that facets can count into one array. Immutable.
class Ordinals {
 public:
  /// The values of the chunks that `earlier` has too are not compared again. It may be null.
  Ordinals(Chunks chunks, const Ordinals* earlier, Cancellation& cancellation);

  [[nodiscard]] const Chunks& chunks() const noexcept { return chunks_; }
  [[nodiscard]] const Value& value(std::uint32_t ordinal) const noexcept {
    return *values_[ordinal];
  }
  /// For each ordinal, how many of the chunks' rows have its value.
  [[nodiscard]] const std::vector<std::uint32_t>& totals() const noexcept { return totals_; }
  /// The ordinal of each rank of a group's `ordered()` dictionary.
  [[nodiscard]] std::span<const std::uint32_t> of(const EntryGroup& group) const {
    return ordinals_.at(&group);
  }
  [[nodiscard]] std::size_t bytes() const noexcept;

 private:
  Chunks chunks_;
  std::map<const EntryGroup*, std::vector<std::uint32_t>> ordinals_;
  std::vector<const Value*> values_;
  std::vector<std::uint32_t> totals_;
};

}  // namespace nearfield::collection
