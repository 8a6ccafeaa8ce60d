// The values of one key in consecutive rows, dictionary-encoded so that a Test is quick to apply.
//
// Each distinct value is kept once, in order, and an entry is the 16-bit rank of its value. So any
// comparison, of any type, is two binary searches and then a scan of two bytes an entry. Dates have
// two orders, as text and as moments, so a chunk that has dates ranks its entries twice.
//
// Each value also has *postings*: the entries that have it. They find a rare value without a scan.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "collection/filter/filter.h"
#include "collection/records/record_store.h"

namespace nearfield::collection {

/// Row numbers, ascending.
using RowList = std::vector<std::uint32_t>;

/// Immutable. Its rows are counted from the chunk's first.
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

  /// The rows that meet the test. If it tests only the rows `among`, bit i is for the i-th of them.
  [[nodiscard]] Bitmap matching(const Test& test, const RowList* among) const;

  /// Appends the rows that meet the test, unsorted and perhaps repeated. If the test has a date,
  /// it may append rows that do not meet it too.
  void list_postings(const Test& test, RowList& rows) const;
  /// How many rows `list_postings` would append.
  [[nodiscard]] std::size_t count_postings(const Test& test) const;

 private:
  struct EntryGroup;

  /// The first has an entry for each row. The others have the further values of rows that have
  /// several, as in a list.
  std::vector<EntryGroup> groups_;
};

}  // namespace nearfield::collection
