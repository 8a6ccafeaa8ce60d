#include "server/qdrant/query/similarity.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <utility>
#include <variant>

#include "base/errors.h"

namespace nearfield::server::qdrant {
namespace {

/// The rows of a multi-vector, or the one row of a dense vector. A sparse vector has none.
std::vector<std::span<const float>> rows_of(const StoredVector& vector) {
  std::vector<std::span<const float>> rows;
  if (const auto* dense = std::get_if<std::vector<float>>(&vector)) {
    rows.emplace_back(*dense);
  } else if (const auto* multi = std::get_if<MultiVector>(&vector)) {
    for (std::size_t first = 0; first < multi->values.size(); first += multi->dim) {
      rows.push_back(std::span(multi->values).subspan(first, multi->dim));
    }
  }
  return rows;
}

bool lacks_direction(std::span<const float> row, Metric metric) {
  return metric == Metric::kCosine && std::ranges::all_of(row, [](float x) { return x == 0; });
}

double row_similarity(std::span<const float> one, std::span<const float> other, Metric metric) {
  const auto sum = [&](auto term) {
    return std::transform_reduce(one.begin(), one.end(), other.begin(), 0.0, std::plus(), term);
  };
  if (metric == Metric::kEuclidean) {
    return -sum([](double a, double b) { return (a - b) * (a - b); });
  }
  if (metric == Metric::kHamming) {
    return -sum([](float a, float b) -> double {
      return std::popcount(static_cast<unsigned>(a) ^ static_cast<unsigned>(b));
    });
  }
  return sum([](double a, double b) { return a * b; });
}

double sparse_similarity(const SparseVector& one, const SparseVector& other) {
  double sum = 0;
  for (std::size_t i = 0, j = 0; i < one.indices.size() && j < other.indices.size();) {
    if (one.indices[i] == other.indices[j]) {
      sum += static_cast<double>(one.weights[i++]) * other.weights[j++];
    } else {
      ++(one.indices[i] < other.indices[j] ? i : j);
    }
  }
  return sum;
}

void scale_to_unit_length(std::span<float> row) {
  if (const double length = std::sqrt(row_similarity(row, row, Metric::kDot)); length > 0) {
    for (float& value : row) {
      value = static_cast<float>(value / length);
    }
  }
}

}  // namespace

bool is_searchable(const StoredVector& vector, const VectorSchema& schema) {
  const auto has_direction = [&](std::span<const float> row) {
    return !lacks_direction(row, schema.metric);
  };
  if (const auto* dense = std::get_if<std::vector<float>>(&vector)) {
    return has_direction(*dense);
  }
  return schema.kind == VectorSchema::Kind::kSparse ||
         (schema.metric != Metric::kEuclidean &&
          std::ranges::any_of(rows_of(vector), has_direction));
}

StoredVector as_query(StoredVector vector, const VectorSchema& schema) {
  if (const auto* bytes = std::get_if<std::vector<std::uint8_t>>(&vector)) {
    return std::vector<float>(bytes->begin(), bytes->end());
  }
  if (schema.metric != Metric::kCosine) {
    return vector;
  }
  if (auto* dense = std::get_if<std::vector<float>>(&vector)) {
    scale_to_unit_length(*dense);
  } else if (auto* multi = std::get_if<MultiVector>(&vector)) {
    for (std::size_t first = 0; first < multi->values.size(); first += multi->dim) {
      scale_to_unit_length(std::span(multi->values).subspan(first, multi->dim));
    }
  }
  return vector;
}

double similarity(const StoredVector& query, const StoredVector& point, Metric metric) {
  if (const auto* dense = std::get_if<std::vector<float>>(&query)) {
    return row_similarity(*dense, std::get<std::vector<float>>(point), metric);
  }
  if (const auto* sparse = std::get_if<SparseVector>(&query)) {
    return sparse_similarity(*sparse, std::get<SparseVector>(point));
  }
  const std::vector<std::span<const float>> rows = rows_of(point);
  double sum = 0;
  for (const std::span<const float> wanted : rows_of(query)) {
    double best = -std::numeric_limits<double>::infinity();
    for (const std::span<const float> row : rows) {
      best = std::max(best, row_similarity(wanted, row, metric));
    }
    sum += best;
  }
  return sum;
}

void QueryBatch::add(const StoredVector& vector) {
  if (const auto* sparse = std::get_if<SparseVector>(&vector)) {
    indices_.insert(indices_.end(), sparse->indices.begin(), sparse->indices.end());
    values_.insert(values_.end(), sparse->weights.begin(), sparse->weights.end());
    offsets_.push_back(std::ssize(values_));
    return;
  }
  bool starts_query = true;
  for (const std::span<const float> row : rows_of(vector)) {
    if (dim_ != 0 && row.size() != dim_) {
      refuse("the vectors for \"", schema_.name, "\" have both ", dim_, " and ", row.size(),
             " dimensions");
    }
    dim_ = row.size();
    if (!lacks_direction(row, schema_.metric)) {
      if (std::exchange(starts_query, schema_.metric == Metric::kEuclidean)) {
        offsets_.push_back(offsets_.back());
      }
      values_.insert(values_.end(), row.begin(), row.end());
      ++offsets_.back();
    }
  }
}

collection::FieldQueries QueryBatch::view() const {
  if (schema_.kind == VectorSchema::Kind::kSparse) {
    return SparseView{offsets_, indices_, values_};
  }
  auto rows = MatrixView::of(values_.data(), static_cast<std::size_t>(offsets_.back()), dim_);
  if (schema_.kind == VectorSchema::Kind::kMulti) {
    return MultiView{offsets_, rows};
  }
  return rows;
}

}  // namespace nearfield::server::qdrant
