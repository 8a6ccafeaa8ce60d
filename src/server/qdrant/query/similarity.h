// Qdrant's arithmetic on the vectors of queries. Its *similarity* is higher for closer vectors: a
// cosine, a dot product, or a negated squared distance, and for multi-vectors a sum of those.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "collection/fields/field_store.h"
#include "server/qdrant/points/schema.h"

namespace nearfield::server::qdrant {

[[nodiscard]] inline bool is_distance(const VectorSchema& schema) noexcept {
  return schema.metric == Metric::kEuclidean || schema.metric == Metric::kHamming;
}

/// The similarity that a score of the library stands for.
[[nodiscard]] inline double similarity_of(double score, Metric metric) noexcept {
  return metric == Metric::kEuclidean ? -score * score
         : metric == Metric::kHamming ? -score
                                      : score;
}

/// Whether the library's search for a vector gives Qdrant's scores. It does not for zeros under
/// cosine, which the library refuses, nor for Euclidean multi-vectors, where Qdrant adds squares.
[[nodiscard]] bool is_searchable(const StoredVector& vector, const VectorSchema& schema);

/// A stored vector as Qdrant would hold it: under cosine, at unit length. Bytes become floats.
[[nodiscard]] StoredVector as_query(StoredVector vector, const VectorSchema& schema);

/// The similarity of two results of `as_query` that have the same kind and dimension.
[[nodiscard]] double similarity(const StoredVector& query, const StoredVector& point,
                                Metric metric);

/// Packs vectors of one kind and dimension into a batch for the library.
class QueryBatch {
 public:
  explicit QueryBatch(const VectorSchema& schema) : schema_(schema) {}

  /// Adds the queries whose similarities add up to the vector's. That is one if it
  /// `is_searchable`, and else any number.
  void add(const StoredVector& vector);

  [[nodiscard]] std::size_t size() const noexcept { return offsets_.size() - 1; }
  /// Valid until the next `add`.
  [[nodiscard]] collection::FieldQueries view() const;

 private:
  const VectorSchema& schema_;
  std::size_t dim_ = 0;
  std::vector<std::int64_t> offsets_{0};
  std::vector<std::uint32_t> indices_;
  std::vector<float> values_;
};

}  // namespace nearfield::server::qdrant
