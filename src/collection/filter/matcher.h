// Finds the live records that pass a filter, by their latest metadata.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "collection/filter/column_reader.h"

namespace nearfield::collection {

/// The rows that passed a filter at one commit.
struct Passing {
  Bitmap rows{};
  std::size_t updates = 0;  ///< How many updates of metadata there had been.
};

/// Evaluates the filters of one call. Its const methods are thread-safe.
class Matcher {
 public:
  /// The two Columns are over the records' two logs of metadata. All three must outlive it.
  Matcher(const RecordStore& records, std::shared_ptr<const Bitmap> live, Columns& first_columns,
          Columns& update_columns);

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
  ColumnReader first_;
  ColumnReader updates_;
};

}  // namespace nearfield::collection
