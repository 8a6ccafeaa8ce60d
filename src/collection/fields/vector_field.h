#pragma once

#include "collection/fields/field_store.h"

namespace nearfield::collection {

/// What Dense and Multi fields share: a VectorStore, and which of its vectors each row has.
class VectorField : public FieldStore {
 public:
  /// Numbers the vectors by itself, and not by the rows of the records.
  [[nodiscard]] const index::VectorStore& store() const noexcept;
  [[nodiscard]] bool has(std::uint32_t row) const noexcept;
};

/// At most one vector for each row.
class DenseField : public VectorField {
 public:
  /// The vector of each row, on the host. A row that lacks one gets NaNs.
  [[nodiscard]] Array<float> gather(std::span<const std::int64_t> rows) const;
};

}  // namespace nearfield::collection
