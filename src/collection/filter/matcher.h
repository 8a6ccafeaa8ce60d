// Finds the live records that pass a filter, by their latest metadata.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "collection/filter/columns.h"

namespace nearfield::collection {

/// The rows that passed a filter at one commit.
struct Passing {
  Bitmap rows{};
  std::size_t updates = 0;  ///< How many updates of metadata there had been.
};

/// Says whether a row has some field.
using HasField = std::function<bool(std::uint32_t row)>;
/// Returns that for a field's name. Throws kInvalidArgument if there is no such field.
using FindField = std::function<HasField(std::string_view name)>;

/// Evaluates conditions on one log of metadata, a chunk at a time. Its rows are the positions in
/// that log. Its const methods are thread-safe.
class LogMatcher {
 public:
  /// The columns and the log's records must outlive it.
  LogMatcher(Columns& columns, const MetadataLog& log, FindField find_field)
      : columns_(columns), log_(log), find_field_(std::move(find_field)) {}

  /// Gets the columns that a condition names, and looks up the ids that it lists. Call it before
  /// evaluating that condition.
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
  [[nodiscard]] Bitmap evaluate_parts(const Condition& condition, std::size_t chunk,
                                      const RowList* among) const;
  [[nodiscard]] Bitmap evaluate_at_least(const Condition& condition, std::size_t chunk,
                                         const RowList* among) const;
  /// As ColumnChunk::list_postings.
  void list_postings(const Test& test, std::size_t chunk, RowList& rows) const;

  Columns& columns_;
  MetadataLog log_;
  FindField find_field_;
  std::vector<ChunkSpan> spans_ = spans_of(log_.size());
  std::map<Subject, std::shared_ptr<const Chunks>> fetched_;
  /// For each test that lists ids: the rows of those of its live records that pass.
  std::map<const Test*, RowList> looked_up_;
};

/// Evaluates the filters of one call. Its const methods are thread-safe.
class Matcher {
 public:
  /// The two Columns are over the records' two logs of metadata. All three must outlive it.
  Matcher(const RecordStore& records, std::shared_ptr<const Bitmap> live, Columns& first_columns,
          Columns& update_columns, const FindField& find_field);

  /// Gets the columns that a filter names. Call it before matching with that filter.
  void fetch(const Filter& filter, Cancellation& cancellation);

  /// The rows that pass, ascending, at a cost that depends on their number and not on the size of
  /// the collection. Returns nothing unless one of the filter's tests narrows them to a few.
  [[nodiscard]] std::optional<RowList> few_matching(const Filter& filter) const;

  /// The rows that pass. Given those that passed at an `earlier` commit, it tests only the metadata
  /// that was written since.
  [[nodiscard]] Passing matching(const Filter& filter, const Passing& earlier,
                                 Cancellation& cancellation) const;

 private:
  const RecordStore& records_;
  std::shared_ptr<const Bitmap> live_;
  LogMatcher first_;
  LogMatcher updates_;
};

}  // namespace nearfield::collection
