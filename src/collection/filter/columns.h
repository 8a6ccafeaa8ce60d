#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <random>
#include <vector>

#include "base/cancellation.h"
#include "collection/filter/column_chunk.h"

namespace nearfield::collection {

/// Evaluates filters on columns of metadata. The states of a collection share one until a
/// compaction renumbers the rows. Thread-safe.
///
/// A key's column is built when a filter first names it, and extended when one next does. So writes
/// never touch a column, and keys that no filter names cost nothing.
class Columns {
 public:
  /// Removes from `rows` those whose metadata fails the condition.
  void narrow(Bitmap& rows, const Condition& condition, const StringLog& metadata,
              Cancellation& cancellation);

  /// Builds the columns that `other` has, so that no search has to.
  void prepare_like(const Columns& other, const StringLog& metadata, Cancellation& cancellation);

  [[nodiscard]] std::size_t bytes() const;

 private:
  using Column = std::vector<std::shared_ptr<const ColumnChunk>>;
  class Evaluator;

  [[nodiscard]] std::shared_ptr<const Column> column(const Path& path, const StringLog& metadata,
                                                     Cancellation& cancellation);

  [[nodiscard]] std::map<Path, std::shared_ptr<const Column>> all() const;
  void keep(const Path& path, std::shared_ptr<const Column> column);

  std::map<Path, std::shared_ptr<const Column>> columns_;  ///< Guarded by fork_safe_mutex(this).
  std::minstd_rand random_;  // NOLINT(cert-*): any fixed sequence will do.
};

}  // namespace nearfield::collection
