#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "collection/fields/field_set.h"
#include "collection/filter/filter_cache.h"

namespace nearfield::collection {

/// A collection at one commit, and the calls that read it. Each write of a record adds a row, with
/// its values in `fields` and its id and metadata in `records`.
///
/// A write changes the `next()` of the current state, which shares nearly everything with it. Once
/// published, a state never changes, and is thread-safe.
class State {
 public:
  /// `empty` has no rows.
  explicit State(FieldSet empty) : fields(std::move(empty)) {}
  State(State&&) = default;
  State& operator=(State&&) = default;

  /// A copy for a write to change.
  [[nodiscard]] State next() const;
  /// The same fields and properties, without rows.
  [[nodiscard]] State emptied() const { return with_fields(fields.emptied()); }
  /// The live rows alone, numbered anew. Shares nothing with this state.
  [[nodiscard]] State compacted(const Progress& progress, Cancellation& cancellation) const;
  /// The same rows and fields, with the latest metadata of each as its first.
  [[nodiscard]] State folded(Cancellation& cancellation) const;
  /// Builds the columns that `other` has, so that no search has to.
  void prepare_like(const State& other, Cancellation& cancellation) const;
  /// Forgets what later states, which have been dropped, left in the id index and the columns.
  void reindex();
  /// Whether it keeps the row numbers of `earlier`, whose `next()` it started as.
  [[nodiscard]] bool continues(const State& earlier) const noexcept;
  /// An object that is shared by just the states that continue each other, for caches of rows.
  [[nodiscard]] std::shared_ptr<const void> lineage() const noexcept { return columns_; }
  /// Whether it has other records, fields, settings or properties than `earlier`. Graphs do not
  /// count.
  [[nodiscard]] bool differs_from(const State& earlier) const;

  /// As in Snapshot.
  [[nodiscard]] std::uint64_t version() const noexcept { return version_; }
  [[nodiscard]] std::uint64_t schema_version() const noexcept { return schema_version_; }
  /// A write must call this if it has changed a field's settings, or which fields there are.
  void renew_schema_version() noexcept { schema_version_ = version_; }

  [[nodiscard]] const Properties& properties() const noexcept { return *properties_; }
  [[nodiscard]] bool has_properties_of(const State& other) const noexcept {
    return properties_ == other.properties_ || properties() == other.properties();
  }
  /// They must have passed `check_properties`.
  void set_properties(Properties properties);

  [[nodiscard]] Bitmap live_rows() const { return records.live_rows(*last_live()); }
  /// The live rows that pass the filter.
  [[nodiscard]] Bitmap matching(const Filter& filter, Cancellation& cancellation) const;
  /// Those of some live rows, which ascend, that pass the filter. It builds no shared column, so it
  /// suits a state that may yet be dropped, and its cost depends only on the number of `rows`.
  [[nodiscard]] RowList matching_among(std::span<const std::uint32_t> rows, const Filter& filter,
                                       Cancellation& cancellation) const;
  /// As `matching`, but cached for later searches with this text, also of later states. Only for a
  /// state that has been published. Null stands for every row.
  [[nodiscard]] std::shared_ptr<const Bitmap> allowed_by(std::string_view where,
                                                         Cancellation& cancellation) const;
  /// For evaluating many filters. The state must outlive it.
  [[nodiscard]] Matcher matcher() const;
  [[nodiscard]] Columns& columns_of(const MetadataLog& log) const noexcept {
    return log.is_of_updates ? *update_columns_ : *columns_;
  }

  /// As Collection::get, for some rows or ids.
  [[nodiscard]] std::vector<Record> read(std::span<const std::uint32_t> rows,
                                         bool with_vectors) const;
  [[nodiscard]] std::vector<std::optional<Record>> get(const Strings& ids, bool with_vectors) const;

  /// Its memory: on the host or, if not `on_host`, on GPUs.
  [[nodiscard]] std::size_t bytes(bool on_host) const;

  FieldSet fields;
  RecordStore records;

 private:
  [[nodiscard]] std::shared_ptr<const Bitmap> last_live() const;
  /// Has these fields, this state's properties, and no records.
  [[nodiscard]] State with_fields(FieldSet others) const;
  [[nodiscard]] static std::uint64_t new_version() noexcept;

  std::uint64_t version_ = new_version();
  std::uint64_t schema_version_ = version_;
  std::shared_ptr<const Properties> properties_ = std::make_shared<Properties>();

  /// Over the records' two logs of metadata. Both only grow, so no update outdates a column.
  std::shared_ptr<Columns> columns_ = std::make_shared<Columns>();
  std::shared_ptr<Columns> update_columns_ = std::make_shared<Columns>();
  std::shared_ptr<FilterCache> filters_ = std::make_shared<FilterCache>();
  /// The live rows of this state or an earlier one. Reads bring it up to date, so that writes need
  /// not. Guarded by fork_safe_mutex(this).
  mutable std::shared_ptr<const Bitmap> live_ = std::make_shared<Bitmap>();
};

/// Calls `work`, and takes back what it appended to the fields of `old` if it throws.
template <class Work>
void with_rollback(const State& old, const Work& work) {
  try {
    work();
  } catch (...) {
    old.fields.reclaim();
    throw;
  }
}

}  // namespace nearfield::collection
