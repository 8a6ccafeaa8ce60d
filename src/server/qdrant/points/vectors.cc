#include "server/qdrant/points/vectors.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <span>
#include <utility>

namespace nearfield::server::qdrant {
namespace {

/// Replaces the values from `start` on, which are bits, with the bytes that they make.
void pack_bits(const Json& vector, std::vector<float>& values, std::size_t start) {
  const std::size_t bits = values.size() - start;
  if (bits % 8 != 0 || std::ranges::any_of(std::span(values).subspan(start),
                                           [](float bit) { return bit != 0 && bit != 1; })) {
    vector.refuse("is for a field of bits, so it must have only 0 and 1, in a multiple of eight");
  }
  for (std::size_t byte = 0; byte < bits / 8; ++byte) {
    float packed = 0;
    for (const float bit : std::span(values).subspan(start + 8 * byte, 8)) {
      packed = 2 * packed + bit;
    }
    values[start + byte] = packed;
  }
  values.resize(start + bits / 8);
}

void write_bits(JsonWriter& json, std::span<const std::uint8_t> bytes) {
  json.begin_list();
  for (const unsigned byte : bytes) {
    for (unsigned bit = 8; bit-- > 0;) {
      json.raw((byte >> bit & 1U) != 0 ? "1.0" : "0.0");
    }
  }
  json.end_list();
}

bool is_matrix(const Json& vector) { return vector.is_list() && vector.element().at(0).is_array(); }

}  // namespace

void refuse_inference(const Json& vector) {
  if (const auto model = vector.is_object() ? vector.find("model") : std::nullopt;
      model && model->is_text()) {
    const char* const kind = vector.find("text")    ? "a Document"
                             : vector.find("image") ? "an Image"
                                                    : "an InferenceObject";
    vector.refuse("is ", kind, ", but nearfield runs no inference: embed it, and send the vector");
  }
}

std::size_t append_dense(const Json& vector, const VectorSchema& schema,
                         std::vector<float>& values) {
  if (!vector.is_list() || is_matrix(vector)) {
    refuse_inference(vector);
    vector.refuse("must be a list of numbers, since the vector \"", schema.name, "\" is dense");
  }
  const std::size_t start = values.size();
  const std::size_t dim = vector.append_floats(values);
  if (schema.dim && dim != *schema.dim) {
    vector.refuse("has the wrong size. Vector dimension error: expected dim: ", *schema.dim,
                  ", got ", dim);
  }
  if (dim == 0) {
    vector.refuse("must not be empty");
  }
  if (schema.metric == Metric::kHamming) {
    pack_bits(vector, values, start);
  } else if (schema.is_uint8) {
    for (float& value : std::span(values).subspan(start)) {
      value = value < 1 ? 0 : std::min(std::trunc(value), 255.0F);
    }
  }
  return values.size() - start;
}

std::vector<float> read_dense(const Json& vector, const VectorSchema& schema) {
  std::vector<float> values;
  append_dense(vector, schema, values);
  return values;
}

SparseVector read_sparse(const Json& vector, const VectorSchema& schema) {
  refuse_inference(vector);
  if (!vector.is_object()) {
    vector.refuse(R"(must have "indices" and "values", since the vector ")", schema.name,
                  "\" is sparse");
  }
  vector.allow_only({"indices", "values"});
  SparseVector sparse;
  const std::size_t count = vector.at("values").append_floats(sparse.weights);
  const Json indices = vector.at("indices");
  dom::array list;
  if (indices.element().get(list) != simdjson::SUCCESS) {
    indices.refuse("must be a list");
  }
  std::vector<std::pair<std::uint64_t, float>> terms;
  terms.reserve(count);
  for (const dom::element element : list) {
    std::uint64_t index = 0;
    if (element.get(index) != simdjson::SUCCESS || !std::in_range<std::uint32_t>(index)) {
      indices.refuse("must have only whole numbers from 0 to ",
                     std::numeric_limits<std::uint32_t>::max());
    }
    terms.emplace_back(index, terms.size() < count ? sparse.weights[terms.size()] : 0);
  }
  if (terms.size() != count) {
    vector.refuse("has ", terms.size(), " indices, but ", count, " values");
  }
  std::ranges::sort(terms);
  sparse.indices.resize(count);
  for (std::size_t i = 0; i < count; ++i) {
    if (i > 0 && terms[i].first == terms[i - 1].first) {
      indices.refuse("must be unique, but has ", terms[i].first, " twice");
    }
    sparse.indices[i] = static_cast<std::uint32_t>(terms[i].first);
    sparse.weights[i] = terms[i].second;
  }
  return sparse;
}

MultiVector read_multi(const Json& vector, const VectorSchema& schema) {
  refuse_inference(vector);
  if (!vector.is_list()) {
    vector.refuse("must be a list of vectors, since \"", schema.name, "\" is a multi-vector");
  }
  MultiVector multi;
  for (const Json& row : is_matrix(vector) ? vector.items() : std::vector{vector}) {
    const std::size_t dim = append_dense(row, schema, multi.values);
    if (multi.dim != 0 && dim != multi.dim) {
      row.refuse("has ", dim, " values, but the rows before it have ", multi.dim);
    }
    multi.dim = dim;
  }
  return multi;
}

StoredVector read_vector(const Json& vector, const VectorSchema& schema) {
  if (schema.kind == VectorSchema::Kind::kDense) {
    return read_dense(vector, schema);
  }
  return schema.kind == VectorSchema::Kind::kSparse ? StoredVector(read_sparse(vector, schema))
                                                    : StoredVector(read_multi(vector, schema));
}

void write_dense(JsonWriter& json, std::span<const float> values, const VectorSchema& schema) {
  double length = 1;
  if (schema.metric == Metric::kCosine && !schema.is_uint8) {
    double squares = 0;
    for (const double value : values) {
      squares += value * value;
    }
    // A vector that has unit length already comes back bit for bit.
    length = squares == 0 || std::abs(squares - 1) <= 1e-6 ? 1 : std::sqrt(squares);
  }
  json.begin_list();
  for (const double value : values) {
    json.number(static_cast<float>(value / length));
  }
  json.end_list();
}

void write_vector(JsonWriter& json, const StoredVector& vector, const VectorSchema& schema) {
  if (const auto* dense = std::get_if<std::vector<float>>(&vector)) {
    write_dense(json, *dense, schema);
  } else if (const auto* sparse = std::get_if<SparseVector>(&vector)) {
    json.begin_object().key("indices").begin_list();
    for (const std::uint32_t index : sparse->indices) {
      json.whole(index);
    }
    json.end_list().key("values").numbers(sparse->weights).end_object();
  } else if (const auto* multi = std::get_if<MultiVector>(&vector)) {
    json.begin_list();
    for (std::size_t start = 0; start < multi->values.size(); start += multi->dim) {
      write_dense(json, std::span(multi->values).subspan(start, multi->dim), schema);
    }
    json.end_list();
  } else {
    write_bits(json, std::get<std::vector<std::uint8_t>>(vector));
  }
}

}  // namespace nearfield::server::qdrant
