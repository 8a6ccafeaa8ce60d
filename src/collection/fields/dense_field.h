#pragma once

#include <utility>

#include "collection/fields/vector_field.h"

namespace nearfield::collection {

/// At most one vector for each row.
class DenseField final : public VectorField {
 public:
  explicit DenseField(index::VectorStore empty);

  /// The vector of each row, on the host. A row that lacks one gets NaNs.
  [[nodiscard]] Array<float> gather(std::span<const std::int64_t> rows) const;

  /// Whether the collection's Model made the row's vector.
  [[nodiscard]] bool is_embedded(std::uint32_t row) const noexcept;
  /// `row` has a vector, and comes after all that are marked.
  void mark_as_embedded(std::uint32_t row) { embedded_.push_back(row); }

  [[nodiscard]] Field spec() const override { return store::dense_with(store_.settings()); }
  [[nodiscard]] std::unique_ptr<FieldStore> copy() const override {
    return std::make_unique<DenseField>(*this);
  }
  [[nodiscard]] std::unique_ptr<FieldStore> emptied() const override {
    return std::make_unique<DenseField>(store_.emptied());
  }

  void append(const Values& values, std::span<const std::uint32_t> rows, const Task& task) override;
  void append_copies(const FieldStore& source, std::span<const std::uint32_t> from,
                     std::uint32_t first, const Task& task) override;

  void save(store::FrameWriter& frames, const FieldStore* saved, const Task& task) override;
  void save_kept(store::FrameWriter& frames, const Bitmap& kept, const RecordStore& records,
                 const Task& task) const override;
  void load_rows(const store::Changes& changes, std::uint32_t rows, bool links,
                 const Task& task) override;

  [[nodiscard]] Neighbors search(const FieldQueries& queries, std::size_t k, const Scope& scope,
                                 const SearchOptions& options) const override;
  [[nodiscard]] std::vector<std::optional<StoredVector>> read(
      std::span<const std::uint32_t> rows) const override;

  [[nodiscard]] std::size_t bytes(bool on_host) const override;
  [[nodiscard]] std::uint64_t file_bytes() const noexcept override {
    return VectorField::file_bytes() + embedded_.span().size_bytes();
  }

 private:
  class BitmapCache;

  AppendLog<std::uint32_t> embedded_;  ///< Rows, ascending.
  std::shared_ptr<BitmapCache> bitmaps_;
};

}  // namespace nearfield::collection
