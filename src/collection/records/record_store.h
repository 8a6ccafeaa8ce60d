#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/append_log.h"
#include "base/platform/mapping.h"
#include "collection/records/id_index.h"
#include "index/api/vector_store.h"

namespace nearfield::collection {

using index::Bitmap;

/// Each row's id and metadata, and a tombstone for each deleted row. A copy is cheap, and keeps the
/// moment at which it was made. It must outlive any change to a copy of it.
///
/// Changes are private to a copy, and can be dropped with it, until `publish` enters them into the
/// id index that all copies share. `find` and `is_live` see only published changes.
class RecordStore {
 public:
  /// Counts deleted rows too.
  [[nodiscard]] std::uint32_t rows() const noexcept {
    return static_cast<std::uint32_t>(ids_.size());
  }
  /// The live records.
  [[nodiscard]] std::size_t size() const noexcept { return ids_.size() - tombstones_.size(); }
  [[nodiscard]] std::string_view id(std::uint32_t row) const noexcept { return ids_[row]; }
  /// The row's latest metadata.
  [[nodiscard]] std::string_view metadata(std::uint32_t row) const noexcept;
  /// The position in `updates` of the row's latest update, if it has one.
  [[nodiscard]] std::optional<std::uint32_t> last_update(std::uint32_t row) const noexcept;
  /// Counts the rows, updates and tombstones, so every change raises it.
  [[nodiscard]] std::size_t changes() const noexcept {
    return ids_.size() + updates_.size() + tombstones_.size();
  }
  /// The deleted rows, in the order of their deletion.
  [[nodiscard]] std::span<const std::uint32_t> tombstones() const noexcept {
    return tombstones_.span();
  }
  [[nodiscard]] std::size_t bytes() const noexcept;
  /// The bytes of all ids, and of the latest metadata of all rows.
  [[nodiscard]] std::uint64_t text_bytes() const noexcept { return text_bytes_; }

  /// Metadata is kept in two logs: each row's first, and then the updates with the row of each.
  [[nodiscard]] const StringLog& first_metadata() const noexcept { return metadata_; }
  [[nodiscard]] const StringLog& updates() const noexcept { return updates_; }
  [[nodiscard]] std::span<const std::uint32_t> updated_rows() const noexcept {
    return updated_rows_.span();
  }

  /// The live row with this id, or kNoRow.
  [[nodiscard]] std::uint32_t find(std::string_view id) const noexcept;
  void prefetch(std::string_view id) const noexcept { index_->prefetch(id); }
  [[nodiscard]] bool is_live(std::uint32_t row) const noexcept {
    return !index_->is_deleted(row, published_tombstones_);
  }
  /// The rows without a tombstone. `earlier` is that of an earlier moment, or empty.
  [[nodiscard]] Bitmap live_rows(const Bitmap& earlier) const;

  /// Any live row with the same id must be removed too.
  void add(std::string_view id, std::string_view metadata);
  /// Adds the entries of a mapped records frame, and leaves their metadata there. Returns false if
  /// the last one is cut short.
  [[nodiscard]] bool add_mapped(const platform::Mapping& frame);
  void update(std::uint32_t row, std::string_view metadata);
  /// No row may be removed twice.
  void remove(std::uint32_t row) { tombstones_.push_back(row); }

  /// Allocates the memory that `publish` needs.
  void reserve();
  void publish() noexcept;
  /// Makes room for half as many rows again, so that no write has to grow the index soon.
  void reserve_spare();
  /// Gives it an index of its own, without what copies of it have published.
  void reindex();

 private:
  static constexpr std::uint32_t kPageRows = 4096;
  /// For each of its rows, one more than the position of its latest update, or 0.
  using Page = std::array<std::uint32_t, kPageRows>;
  using Pages = std::vector<std::shared_ptr<Page>>;

  StringLog ids_;
  StringLog metadata_;
  StringLog updates_;
  AppendLog<std::uint32_t> updated_rows_;
  /// Copy-on-write, both the table and each page. A page without updates is null or missing.
  std::shared_ptr<Pages> pages_;
  std::uint64_t text_bytes_ = 0;
  AppendLog<std::uint32_t> tombstones_;
  std::shared_ptr<IdIndex> index_ = std::make_shared<IdIndex>(0);
  std::size_t published_rows_ = 0;
  std::uint32_t published_tombstones_ = 0;
};

}  // namespace nearfield::collection
