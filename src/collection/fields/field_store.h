// What every kind of field implements. All row numbers here are those of the RecordStore.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "collection/records/record_store.h"
#include "nearfield/fields.h"

namespace nearfield::collection {

/// What a long call reports to, and is stopped by.
struct Task {
  const Progress& progress;
  Cancellation& cancellation;
};

/// A batch of queries, in the form that one kind of field takes: Dense, Sparse, Multi or Text.
using FieldQueries = std::variant<MatrixView, SparseView, MultiView, std::span<const std::string>>;

/// A list of rows for each query of a batch. List i is `rows` from offsets[i] up to offsets[i + 1].
struct RowLists {
  std::span<const std::int64_t> offsets{};
  std::span<const std::int64_t> rows{};
  /// Each query's list. Without these, there is one list for all queries, or one for each in turn.
  std::span<const std::uint32_t> list_numbers{};

  [[nodiscard]] std::span<const std::int64_t> of(std::size_t query) const noexcept {
    const std::size_t list =
        !list_numbers.empty() ? list_numbers[query] : (offsets.size() > 2 ? query : 0);
    return rows.subspan(offsets[list], offsets[list + 1] - offsets[list]);
  }
};

/// The rows that a search may find: those that meet all three. They may include rows that lack the
/// field, but no deleted ones. A list is in any order, and only `excluded` may repeat a row.
struct Scope {
  std::shared_ptr<const Bitmap> allowed{};  ///< Null stands for every row.
  std::optional<RowLists> among{};
  std::optional<RowLists> excluded{};
};

/// One field of a collection at one commit.
///
/// A write changes a `copy()`: it appends values for its new rows, and ends with `catch_up`. If any
/// step throws, the copy is dropped, and the original is copied again by the next write. Once
/// published, a field never changes, and its const methods are thread-safe. Of the copies that
/// share memory, only the latest that is still in use is ever appended to, as AppendLog needs.
class FieldStore {
 public:
  virtual ~FieldStore() = default;
  FieldStore& operator=(const FieldStore&) = delete;

  /// Its settings, with what it has learnt since, such as a dimension.
  [[nodiscard]] virtual Field spec() const = 0;
  /// Shares nearly all memory with this one. Every write calls it, so it must be quick.
  [[nodiscard]] virtual std::unique_ptr<FieldStore> copy() const = 0;
  /// A field with the same settings and no rows.
  [[nodiscard]] virtual std::unique_ptr<FieldStore> emptied() const = 0;
  /// A field of the ascending, live rows `kept` alone, numbered from 0. `records` are those that
  /// this one has caught up with. The result needs no `catch_up`, and is appended to independently.
  [[nodiscard]] virtual std::unique_ptr<FieldStore> compacted(std::span<const std::uint32_t> kept,
                                                              const RecordStore& records,
                                                              const Task& task) const = 0;

  /// Gives `rows[i]` value i. The rows ascend, and come after all that it has; any that are skipped
  /// lack the field. The caller has checked that the values are of this field's kind, that there is
  /// one for each row, and that their offsets ascend within range. Offsets need not start at 0. A
  /// bad value is refused with `refuse_row("row", i, ...)`. Never called for a Text field.
  virtual void append(const Values& values, std::span<const std::uint32_t> rows,
                      const Task& task) = 0;
  /// Gives row `first + i` exactly what `source` has in row `from[i]`, if anything. `first` is
  /// after all rows that it has. `source` is another object of the same kind and settings, and may
  /// share memory with this one. A field that is made from metadata has nothing to do here.
  virtual void append_copies(const FieldStore& source, std::span<const std::uint32_t> from,
                             std::uint32_t first, const Task& task) = 0;
  /// Takes in the rows, updates and tombstones that `after` has beyond `before`, which it had
  /// caught up with. For a field that is added to a collection, `before` is empty. A new row may
  /// be updated or deleted already. `after` is unpublished, so its `is_live` and `find` are stale.
  /// Go by rows, and keep no position in the log of updates: that log is emptied now and then.
  virtual void catch_up(const RecordStore& before, const RecordStore& after, const Task& task) = 0;
  /// Takes back what was claimed by later copies that have all been dropped.
  virtual void reclaim() const noexcept {}

  /// Writes the frames that a file lacks, if it has `saved`, of which this is a copy after any
  /// number of writes; or all of them, if that is null. The caller writes the schema, and has set
  /// the field's number in `frames`.
  virtual void save(store::FrameWriter& frames, const FieldStore* saved, const Task& task) = 0;
  /// Writes all the frames of `compacted(kept.list(), records, task)`.
  virtual void save_kept(store::FrameWriter& frames, const Bitmap& kept, const RecordStore& records,
                         const Task& task) const {
    compacted(kept.list(), records, task)->save(frames, nullptr, task);
  }
  /// In place of `append` and `catch_up`: takes in this field's frames of the commits that led from
  /// `before` to `after`. Throws kStorageError for frames that make no sense.
  virtual void load(const store::Changes& changes, const RecordStore& before,
                    const RecordStore& after, const Task& task) = 0;

  /// For each query, the best k rows in `scope`, padded as by Corpus::search. Rows that lack the
  /// field are not found, nor, by Sparse and Text, those that share no term with the query.
  /// `options` has no `allow`, `exclude` or `out`. Only Dense heeds its `output`: the
  /// others' results are on the host. Refuses queries of another kind, and bad ones with
  /// `refuse_row("query", i, ...)`.
  [[nodiscard]] virtual Neighbors search(const FieldQueries& queries, std::size_t k,
                                         const Scope& scope,
                                         const SearchOptions& options) const = 0;
  /// Whether a row has a value in this field.
  [[nodiscard]] virtual bool has(std::uint32_t row) const noexcept = 0;
  /// What each of `rows` has, as stored. A Text field has nothing.
  [[nodiscard]] virtual std::vector<std::optional<StoredVector>> read(
      std::span<const std::uint32_t> rows) const = 0;

  /// Its memory: on the host or, if not `on_host`, on GPUs.
  [[nodiscard]] virtual std::size_t bytes(bool on_host) const = 0;
  /// About what `save` writes for all rows. Every write calls it, so it must be quick.
  [[nodiscard]] virtual std::uint64_t file_bytes() const noexcept = 0;

 protected:
  FieldStore() = default;
  FieldStore(const FieldStore&) = default;
};

}  // namespace nearfield::collection
