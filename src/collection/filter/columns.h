#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <random>
#include <vector>

#include "base/cancellation.h"
#include "collection/filter/ordinals.h"

namespace nearfield::collection {

struct ChunkSpan {
  std::uint32_t first;
  std::uint32_t rows;
};

/// Splits the rows into chunks: full ones, then halves, quarters and so on, as in the binary form
/// of `rows`, and last those that do not fill a word. As rows are added most chunks stay as they
/// are, so a row's metadata is parsed about ten times at most.
[[nodiscard]] std::vector<ChunkSpan> spans_of(std::size_t rows);

/// The columns of a log of metadata. The states of a collection share one until a compaction
/// renumbers the rows. Thread-safe.
///
/// A key's column is built when a filter first names it, and extended when one next does. So writes
/// never touch a column, and keys that no filter names cost nothing.
// NOLINTNEXTLINE(bugprone-random-generator-seed): any fixed sequence will do.
class Columns {
 public:
  /// The column of one subject, for all of the log.
  [[nodiscard]] std::shared_ptr<const Chunks> column(const Subject& subject, const MetadataLog& log,
                                                     Cancellation& cancellation);

  /// The ordinals of a subject's chunks, which may be of both logs. They are kept with its column.
  [[nodiscard]] std::shared_ptr<const Ordinals> ordinals(const Subject& subject, Chunks chunks,
                                                         Cancellation& cancellation);

  /// Builds the columns that `other` has, so that no search has to.
  void prepare_like(const Columns& other, const MetadataLog& log, Cancellation& cancellation);

  /// Drops the chunks that reach beyond the first `rows` of the log.
  void truncate(std::size_t rows);

  [[nodiscard]] std::size_t bytes() const;

 private:
  struct Entry {
    std::shared_ptr<const Chunks> chunks{};
    std::shared_ptr<const Ordinals> ordinals{};
  };

  [[nodiscard]] std::map<Subject, Entry> all() const;
  [[nodiscard]] Entry find(const Subject& subject) const;
  void keep(const Subject& subject, std::shared_ptr<const Chunks> column);

  std::map<Subject, Entry> columns_;  ///< Guarded by fork_safe_mutex(this).
  std::minstd_rand random_;
};

}  // namespace nearfield::collection
