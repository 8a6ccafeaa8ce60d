// A list of values, dictionary-encoded so that a comparison is quick to apply to all of them.
//
// Each distinct value is kept once, in order, and an entry is the 16-bit rank of its value. So any
// comparison, of any type, is two binary searches and then a scan of two bytes an entry.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "collection/filter.h"
#include "collection/value.h"

namespace nearfield::collection {

/// Immutable. Owns the text of its values.
class RankedValues {
 public:
  static constexpr std::uint32_t kMostEntries = 1U << 15;

  explicit RankedValues(std::span<const Value> entries);

  [[nodiscard]] std::size_t size() const noexcept { return ranks_.size(); }
  [[nodiscard]] std::size_t bytes() const noexcept;

  /// Ascending.
  [[nodiscard]] std::span<const Value> distinct() const noexcept { return distinct_; }
  /// For each entry, the place of its value in distinct().
  [[nodiscard]] std::span<const std::uint16_t> ranks() const noexcept { return ranks_; }

  /// Writes a byte for each entry: 1 if its value is in the set, else 0.
  void mark(const ValueSet& set, std::span<std::uint8_t> marks) const;

 private:
  std::unique_ptr<std::string> text_;  ///< On the heap, so that a move leaves the values valid.
  std::vector<Value> distinct_;
  std::vector<std::uint16_t> ranks_;
};

}  // namespace nearfield::collection
