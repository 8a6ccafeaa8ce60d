// The values of one subject in consecutive rows, dictionary-encoded so that a Test is quick to
// apply.
//
// Each distinct value is kept once, in order, and an entry is the 16-bit rank of its value. So any
// comparison, of any type, is two binary searches and then a scan of two bytes an entry. Dates have
// two orders, as text and as moments, so a chunk that has dates ranks its entries twice.
//
// Each value also has *postings*: the entries that have it. They find a rare value without a scan.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "collection/filter/filter.h"
#include "collection/records/record_store.h"

namespace nearfield::collection {

/// Row numbers, ascending.
using RowList = std::vector<std::uint32_t>;

/// One of a RecordStore's two logs of metadata. A column's rows are the positions in such a log.
struct MetadataLog {
  const RecordStore& records;
  bool is_of_updates = false;  ///< If not, it has each row's first metadata.

  [[nodiscard]] std::uint32_t size() const noexcept {
    return is_of_updates ? static_cast<std::uint32_t>(records.updates().size()) : records.rows();
  }
  [[nodiscard]] std::string_view metadata(std::uint32_t position) const noexcept {
    return (is_of_updates ? records.updates() : records.first_metadata())[position];
  }
  /// The record's row.
  [[nodiscard]] std::uint32_t row(std::uint32_t position) const noexcept {
    return is_of_updates ? records.updated_rows()[position] : position;
  }
};

/// Up to ColumnChunk::kMostRows values, each as its rank among the distinct ones. Owns their text.
struct Dictionary {
  explicit Dictionary(std::span<const Value> entries);

  /// The entries that have the ranks from `first` up to `end`. Those of one rank ascend.
  [[nodiscard]] std::span<const std::uint16_t> postings_of(std::size_t first,
                                                           std::size_t end) const noexcept {
    return std::span(postings).first(posting_starts[end]).subspan(posting_starts[first]);
  }

  /// On the heap, so that a move leaves the values valid.
  std::unique_ptr<std::string> text = std::make_unique<std::string>();
  std::vector<Value> distinct;  ///< Ascending.
  std::vector<std::uint16_t> ranks;
  std::vector<std::uint16_t> postings;        ///< The entries, in the order of their ranks.
  std::vector<std::uint16_t> posting_starts;  ///< Where each rank's start, and then the end.
};

/// Some of a chunk's entries, in the order of their rows.
struct EntryGroup {
  /// The entries as facets and orders compare them.
  [[nodiscard]] const Dictionary& ordered() const noexcept { return moments ? *moments : values; }
  [[nodiscard]] std::uint32_t row_of(std::uint32_t entry) const noexcept {
    return rows.empty() ? entry : rows[entry];
  }

  Dictionary values;
  std::optional<Dictionary> moments;  ///< If there are dates: each entry made `comparable`.
  std::vector<std::uint16_t> rows;    ///< Each entry's row. Empty in a chunk's first group.
  /// Whether each entry only spells in another way a moment that its row has in another group.
  bool has_repeats = false;
};

/// Immutable. Its rows are counted from the chunk's first.
class ColumnChunk {
 public:
  static constexpr std::uint32_t kMostRows = 1U << 15;

  ColumnChunk(const Subject& subject, const MetadataLog& log, std::uint32_t first_row,
              std::uint32_t rows);

  /// The first has an entry for each row. The others have the further values of rows that have
  /// several, as in a list. No row has a value twice.
  [[nodiscard]] std::span<const EntryGroup> groups() const noexcept { return groups_; }
  [[nodiscard]] std::uint32_t rows() const noexcept;
  [[nodiscard]] std::size_t bytes() const noexcept;

  /// The rows that meet the test. If it tests only the rows `among`, bit i is for the i-th of them.
  [[nodiscard]] Bitmap matching(const Test& test, const RowList* among) const;

  /// Appends the rows that meet the test, unsorted and perhaps repeated. If the test has a date
  /// or a predicate, it may append rows that do not meet it too.
  void list_postings(const Test& test, RowList& rows) const;
  /// How many rows `list_postings` would append.
  [[nodiscard]] std::size_t count_postings(const Test& test) const;

 private:
  std::vector<EntryGroup> groups_;
};

using Chunks = std::vector<std::shared_ptr<const ColumnChunk>>;

}  // namespace nearfield::collection
