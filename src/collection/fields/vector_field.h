#pragma once

#include <utility>

#include "collection/fields/field_store.h"
#include "collection/fields/vector_map.h"

namespace nearfield::collection {

/// What Dense and Multi fields share: a VectorStore, and which of its vectors each row has.
class VectorField : public FieldStore {
 public:
  /// Numbers the vectors by itself, and not by the rows of the records.
  [[nodiscard]] const index::VectorStore& store() const noexcept { return store_; }
  /// For changes that neither add nor remove a vector.
  [[nodiscard]] index::VectorStore& store() noexcept { return store_; }
  [[nodiscard]] bool has(std::uint32_t row) const noexcept final { return map_.count(row) > 0; }

  /// Links a field that has the rows `kept` of `source`, as VectorStore::link_like does.
  void link_like(const VectorField& source, std::span<const std::uint32_t> kept, const Task& task);

  [[nodiscard]] std::unique_ptr<FieldStore> compacted(std::span<const std::uint32_t> kept,
                                                      const RecordStore& records,
                                                      const Task& task) const override;
  void append_copies(const FieldStore& source, std::span<const std::uint32_t> from,
                     std::uint32_t first, const Task& task) override;
  void catch_up(const RecordStore& before, const RecordStore& after, const Task& task) override;
  void reclaim() const noexcept override { store_.reclaim(); }

  void save(store::FrameWriter& frames, const FieldStore* saved, const Task& task) override;
  void save_kept(store::FrameWriter& frames, const Bitmap& kept, const RecordStore& records,
                 const Task& task) const override;
  /// Links no rows.
  void load(const store::Changes& changes, const RecordStore& /*before*/, const RecordStore& after,
            const Task& task) final {
    load_rows(changes, after.rows(), /*links=*/false, task);
  }
  /// As `load`, until it has `rows` rows. `links` is as for VectorStore::load.
  virtual void load_rows(const store::Changes& changes, std::uint32_t rows, bool links,
                         const Task& task);

  [[nodiscard]] std::size_t bytes(bool on_host) const override;
  [[nodiscard]] std::uint64_t file_bytes() const noexcept override {
    return store_.file_bytes() + map_.file_bytes();
  }

 protected:
  /// `empty` has no vectors. A row may have up to `most_per_row`.
  VectorField(index::VectorStore empty, std::size_t most_per_row)
      : store_(std::move(empty)), map_(most_per_row > 1), most_per_row_(most_per_row) {}

  /// Adds vectors to the store, but not to the map. The first ones set the dimension.
  void append_vectors(const MatrixView& vectors, const Task& task);
  /// The store or, while it has no dimension, an empty one with that of the queries. Refuses
  /// queries of another dimension.
  [[nodiscard]] index::VectorStore store_for(const MatrixView& queries) const;

  index::VectorStore store_;
  VectorMap map_;

 private:
  std::size_t most_per_row_;
};

}  // namespace nearfield::collection
