// The values of one key in consecutive rows, dictionary-encoded so that a Test is quick to apply.
//
// Each distinct value is kept once, in order, and an entry is the 16-bit rank of its value. So any
// comparison, of any type, is two binary searches and then a scan of two bytes an entry. Dates have
// two orders, as text and as moments, so a chunk that has dates ranks its entries twice.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "collection/filter/filter.h"
#include "collection/records/record_store.h"

namespace nearfield::collection {

/// Immutable.
class ColumnChunk {
 public:
  static constexpr std::uint32_t kMostRows = 1U << 15;

  ColumnChunk(const Path& path, const StringLog& metadata, std::uint32_t first_row,
              std::uint32_t rows);
  ColumnChunk(const ColumnChunk&) = delete;
  ColumnChunk& operator=(const ColumnChunk&) = delete;
  ~ColumnChunk();

  [[nodiscard]] std::uint32_t rows() const noexcept;
  [[nodiscard]] std::size_t bytes() const noexcept;

  /// The rows that meet the test, counted from the chunk's first.
  [[nodiscard]] Bitmap matching(const Test& test) const;

 private:
  struct EntryGroup;

  /// The first has an entry for each row. The others have the further values of rows that have
  /// several, as in a list.
  std::vector<EntryGroup> groups_;
};

}  // namespace nearfield::collection
