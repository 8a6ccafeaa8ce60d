#include "server/qdrant/points/vector_batch.h"

#include "server/qdrant/points/vectors.h"

namespace nearfield::server::qdrant {

std::vector<std::pair<std::string_view, Json>> named_vectors(const Json& vectors) {
  if (!vectors.is_object()) {
    return {{"", vectors}};
  }
  refuse_inference(vectors);
  return vectors.members();
}

void VectorBatch::add(std::size_t place, const VectorSchema& schema, const Json& vector) {
  FieldBatch& field = fields_[schema.field];
  if (!field.places.empty() && field.places.back() >= place) {
    vector.refuse("is given twice");
  }
  field.kind = schema.kind;
  field.places.push_back(place);
  std::size_t cols = 0;
  if (schema.kind == VectorSchema::Kind::kDense) {
    cols = append_dense(vector, schema, field.values);
  } else if (schema.kind == VectorSchema::Kind::kSparse) {
    const SparseVector sparse = read_sparse(vector, schema);
    field.indices.insert(field.indices.end(), sparse.indices.begin(), sparse.indices.end());
    field.values.insert(field.values.end(), sparse.weights.begin(), sparse.weights.end());
    field.offsets.push_back(static_cast<std::int64_t>(field.values.size()));
  } else {
    const MultiVector multi = read_multi(vector, schema);
    cols = multi.dim;
    field.values.insert(field.values.end(), multi.values.begin(), multi.values.end());
    field.offsets.push_back(static_cast<std::int64_t>(field.values.size() / cols));
  }
  if (field.places.size() > 1 && cols != field.cols) {
    vector.refuse("has another dimension than the vectors before it");
  }
  field.cols = cols;
}

Vectors VectorBatch::views() const {
  Vectors vectors;
  for (const auto& [name, field] : fields_) {
    FieldValues& given = vectors[name];
    given.records = field.places;
    if (field.kind == VectorSchema::Kind::kSparse) {
      given.values = SparseView{field.offsets, field.indices, field.values};
      continue;
    }
    const MatrixView rows =
        MatrixView::of(field.values.data(), field.values.size() / field.cols, field.cols);
    given.values =
        field.kind == VectorSchema::Kind::kDense ? Values(rows) : MultiView{field.offsets, rows};
  }
  return vectors;
}

}  // namespace nearfield::server::qdrant
