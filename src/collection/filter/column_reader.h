#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "collection/filter/columns.h"

namespace nearfield::collection {

/// Evaluates conditions on one log of metadata, a chunk at a time. Its const methods are
/// thread-safe.
class ColumnReader {
 public:
  /// Both must outlive it.
  ColumnReader(Columns& columns, const StringLog& metadata)
      : columns_(columns), metadata_(metadata) {}

  /// Gets the columns that a condition names. Call it before evaluating that condition.
  void fetch(const Condition& condition, Cancellation& cancellation);

  /// Removes from `rows` those from `first_row` on whose metadata fails the condition.
  void narrow(Bitmap& rows, const Condition& condition, std::uint32_t first_row,
              Cancellation& cancellation) const;

  /// The rows that meet the condition, if it takes at most `most_postings` to find them.
  [[nodiscard]] std::optional<RowList> few_matching(const Condition& condition,
                                                    std::size_t most_postings) const;

 private:
  /// Tests of which every row that meets some condition meets at least one.
  struct Cover {
    std::vector<const Test*> tests{};
    std::size_t postings = 0;
  };

  /// A cover with the fewest postings, if they are at most `most_postings`.
  [[nodiscard]] std::optional<Cover> cover_of(const Condition& condition,
                                              std::size_t most_postings) const;
  /// `among` is as in ColumnChunk::matching.
  [[nodiscard]] Bitmap evaluate(const Condition& condition, std::size_t chunk,
                                const RowList* among) const;
  [[nodiscard]] const Columns::Chunks& chunks_of(const Test& test) const {
    return *fetched_.at(test.path);
  }

  Columns& columns_;
  const StringLog& metadata_;
  std::vector<ChunkSpan> spans_ = spans_of(metadata_.size());
  std::map<Path, std::shared_ptr<const Columns::Chunks>> fetched_;
};

}  // namespace nearfield::collection
