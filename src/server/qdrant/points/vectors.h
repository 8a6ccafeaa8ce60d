// Vectors on the wire.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "nearfield/fields.h"
#include "server/qdrant/points/schema.h"
#include "server/qdrant/wire/json.h"

namespace nearfield::server::qdrant {

/// Each reads a point's or a query's vector as the library takes it: uint8 values are cut as Qdrant
/// cuts them, and the bits of a Hamming field are packed into one float for each byte. They throw
/// kInvalidArgument, naming the place, for another kind of vector or another dimension, and for a
/// document or an image.
[[nodiscard]] std::vector<float> read_dense(const Json& vector, const VectorSchema& schema);
/// The result's indices ascend.
[[nodiscard]] SparseVector read_sparse(const Json& vector, const VectorSchema& schema);
/// A plain list of numbers counts as one row.
[[nodiscard]] MultiVector read_multi(const Json& vector, const VectorSchema& schema);
/// Calls the one of those three that the schema needs.
[[nodiscard]] StoredVector read_vector(const Json& vector, const VectorSchema& schema);

/// As `read_dense`, but appends the values, and returns how many.
std::size_t append_dense(const Json& vector, const VectorSchema& schema,
                         std::vector<float>& values);

/// Throws kInvalidArgument for a document, an image or another object that needs inference.
void refuse_inference(const Json& vector);

/// Writes a vector as Qdrant would have stored it: under cosine, at unit length.
void write_vector(JsonWriter& json, const StoredVector& vector, const VectorSchema& schema);
void write_dense(JsonWriter& json, std::span<const float> values, const VectorSchema& schema);

}  // namespace nearfield::server::qdrant
