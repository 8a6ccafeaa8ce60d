// The values of one path in a block of rows, typed and ready to be tested.
//
// Dates have two orders: as text among all strings, and as moments among themselves. So a block
// that has dates ranks its entries twice. Any other block ranks them once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "collection/filter.h"
#include "collection/log.h"
#include "collection/ranked_values.h"

namespace nearfield::collection {

/// Immutable.
class ColumnBlock {
 public:
  static constexpr std::uint32_t kMostRows = RankedValues::kMostEntries;

  ColumnBlock(const Path& path, const Texts& metadata, std::uint32_t first_row, std::uint32_t rows);

  [[nodiscard]] std::uint32_t rows() const noexcept {
    return static_cast<std::uint32_t>(runs_.front().values.size());
  }
  [[nodiscard]] std::size_t bytes() const noexcept;

  /// Writes a byte for each row: 1 if it meets the test, else 0.
  void test(const Test& test, std::span<std::uint8_t> passes) const;

 private:
  /// Up to kMostRows entries. The first run has one for each row. The others have the further
  /// values of rows that have several, as in a list.
  struct Run {
    Run(std::span<const Value> entries, std::span<const std::uint16_t> entry_rows);

    void test(const Test& test, std::span<std::uint8_t> passes) const;

    RankedValues values;
    /// Only if some entries are dates. The others are kAbsent here.
    std::optional<RankedValues> moments;
    std::vector<std::uint16_t> rows;  ///< Empty in the first run.
  };

  std::vector<Run> runs_;
};

}  // namespace nearfield::collection
