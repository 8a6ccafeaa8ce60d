#pragma once

#include <memory>

#include "collection/fields/vector_field.h"

namespace nearfield::collection {

/// Any number of vectors for each row, searched by MaxSim. A row with none lacks the field.
class MultiField final : public VectorField {
 public:
  explicit MultiField(index::VectorStore empty);

  [[nodiscard]] Field spec() const override;
  [[nodiscard]] std::unique_ptr<FieldStore> copy() const override {
    return std::make_unique<MultiField>(*this);
  }
  [[nodiscard]] std::unique_ptr<FieldStore> emptied() const override {
    return std::make_unique<MultiField>(store_.emptied());
  }

  void append(const Values& values, std::span<const std::uint32_t> rows, const Task& task) override;

  [[nodiscard]] Neighbors search(const FieldQueries& queries, std::size_t k, const Scope& scope,
                                 const SearchOptions& options) const override;
  [[nodiscard]] std::vector<std::optional<StoredVector>> read(
      std::span<const std::uint32_t> rows) const override;

 private:
  [[nodiscard]] std::shared_ptr<const index::Documents> documents() const;

  /// Shared by all copies: what the last search used, with its upload to a GPU. Guarded by
  /// fork_safe_mutex of its address.
  std::shared_ptr<std::shared_ptr<const index::Documents>> last_documents_;
};

}  // namespace nearfield::collection
