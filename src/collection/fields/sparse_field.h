#pragma once

#include "collection/fields/inverted_field.h"

namespace nearfield::collection {

/// A sparse vector's indices are its terms. A weight of 0 is as good as none, and is not kept.
class SparseField final : public InvertedField {
 public:
  explicit SparseField(Sparse settings)
      : InvertedField({.uses_idf = settings.idf}, /*fingerprint=*/0), settings_(settings) {}

  [[nodiscard]] Field spec() const override { return settings_; }
  [[nodiscard]] std::unique_ptr<FieldStore> copy() const override {
    return std::make_unique<SparseField>(*this);
  }
  [[nodiscard]] std::unique_ptr<FieldStore> emptied() const override {
    return std::make_unique<SparseField>(settings_);
  }
  void set_idf(bool idf) noexcept {
    settings_.idf = idf;
    set_scoring({.uses_idf = idf});
  }

  void append(const Values& values, std::span<const std::uint32_t> rows, const Task& task) override;
  void append_copies(const FieldStore& source, std::span<const std::uint32_t> from,
                     std::uint32_t first, const Task& task) override;
  void catch_up(const RecordStore& before, const RecordStore& after, const Task& task) override;
  void load(const store::Changes& changes, const RecordStore& before, const RecordStore& after,
            const Task& task) override;

  [[nodiscard]] Neighbors search(const FieldQueries& queries, std::size_t k, const Scope& scope,
                                 const SearchOptions& options) const override;
  [[nodiscard]] std::vector<std::optional<StoredVector>> read(
      std::span<const std::uint32_t> rows) const override;

 private:
  struct PendingRow {
    std::uint32_t row;
    std::vector<WeightedTerm> terms;
  };

  void add_pending(std::uint32_t row, std::vector<WeightedTerm> terms, const Task& task);
  void index_pending(const Task& task);

  Sparse settings_;
  /// What this write has appended and not yet indexed. It may come in many small calls.
  std::vector<PendingRow> pending_;
  std::size_t pending_terms_ = 0;
};

}  // namespace nearfield::collection
