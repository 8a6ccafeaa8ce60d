#include "collection/browse/vector_column.h"

#include <algorithm>
#include <memory>
#include <numeric>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "collection/fields/arrays.h"

namespace nearfield::collection {
namespace {

/// A column of numbers, which takes over the vector's memory.
template <class T>
Column number_column(std::vector<T> numbers, Column::Type type) {
  numbers.reserve(1);  // So that even an empty column has an address.
  const auto owner = std::make_shared<std::vector<T>>(std::move(numbers));
  return {.type = type,
          .size = owner->size(),
          .bytes = detail::Access::make<Array<std::uint8_t>>(
              std::make_shared<detail::ArrayMemory>(owner),
              reinterpret_cast<std::uint8_t*>(owner->data()), owner->size() * sizeof(T),
              std::size_t{1}, Location{})};
}

Column fixed_list_of(Column elements, std::size_t width) {
  return {.type = Column::Type::kFixedList,
          .size = elements.size / width,
          .children = {std::move(elements)},
          .width = width};
}

Column list_of(Column elements, const Array<std::int64_t>& offsets, std::string name = "") {
  return {.name = std::move(name),
          .type = Column::Type::kList,
          .size = offsets.size() - 1,
          .offsets = offsets,
          .children = {std::move(elements)}};
}

/// Reads a field's values, a few at a time, into the column of its kind.
class VectorColumnReader {
 public:
  VectorColumnReader(const FieldStore& field, std::span<const std::uint32_t> rows,
                     Cancellation& cancellation)
      : field_(field), rows_(rows), cancellation_(cancellation) {}

  [[nodiscard]] Column read() && {
    Column column = std::visit([this](const auto& spec) { return read_as(spec); }, field_.spec());
    column.size = rows_.size();
    if (column.type != Column::Type::kNull && std::ranges::count(is_valid_.span(), 0) > 0) {
      column.is_valid = is_valid_;
    }
    return column;
  }

 private:
  [[nodiscard]] static Column read_as(const Text& /*spec*/) { return {}; }

  [[nodiscard]] Column read_as(const Dense& spec) {
    if (!spec.dim) {
      return {};
    }
    return spec.metric == Metric::kHamming
               ? read_dense<std::uint8_t>(ceil_div<std::size_t>(*spec.dim, 8), Column::Type::kUint8)
               : read_dense<float>(*spec.dim, Column::Type::kFloat32);
  }

  template <class T>
  [[nodiscard]] Column read_dense(std::size_t width, Column::Type type) {
    std::vector<T> elements(rows_.size() * width);
    visit_vectors<std::vector<T>>([&](std::size_t i, const std::vector<T>& vector) {
      std::ranges::copy(vector, &elements[i * width]);
    });
    return fixed_list_of(number_column(std::move(elements), type), width);
  }

  [[nodiscard]] Column read_as(const Multi& spec) {
    if (!spec.dim) {
      return {};
    }
    std::vector<float> elements;
    const Array<std::int64_t> offsets = read_lists<MultiVector>([&](const MultiVector& vectors) {
      elements.insert(elements.end(), vectors.values.begin(), vectors.values.end());
      return vectors.values.size() / vectors.dim;
    });
    return list_of(
        fixed_list_of(number_column(std::move(elements), Column::Type::kFloat32), *spec.dim),
        offsets);
  }

  [[nodiscard]] Column read_as(const Sparse& /*spec*/) {
    std::vector<std::uint32_t> indices;
    std::vector<float> weights;
    const Array<std::int64_t> offsets = read_lists<SparseVector>([&](const SparseVector& vector) {
      indices.insert(indices.end(), vector.indices.begin(), vector.indices.end());
      weights.insert(weights.end(), vector.weights.begin(), vector.weights.end());
      return vector.indices.size();
    });
    return {.type = Column::Type::kStruct,
            .children = {list_of(number_column(std::move(indices), Column::Type::kUint32), offsets,
                                 "indices"),
                         list_of(number_column(std::move(weights), Column::Type::kFloat32), offsets,
                                 "weights")}};
  }

  /// Returns the offsets of lists. `append(vector)` keeps one, and returns its length.
  template <class Vector, class Append>
  [[nodiscard]] Array<std::int64_t> read_lists(const Append& append) {
    Array<std::int64_t> offsets = allocate_array<std::int64_t>(rows_.size() + 1);
    std::ranges::fill(offsets.span(), 0);
    visit_vectors<Vector>([&](std::size_t i, const Vector& vector) {
      offsets.data()[i + 1] = static_cast<std::int64_t>(append(vector));
    });
    std::partial_sum(offsets.data(), offsets.data() + offsets.size(), offsets.data());
    return offsets;
  }

  /// Calls `take(i, vector)` if the i-th row has one.
  template <class Vector, class Take>
  void visit_vectors(const Take& take) {
    constexpr std::size_t kRowsAtOnce = 1024;
    for (std::size_t first = 0; first < rows_.size(); first += kRowsAtOnce) {
      cancellation_.check();
      const auto some =
          field_.read(rows_.subspan(first, std::min(kRowsAtOnce, rows_.size() - first)));
      for (std::size_t i = 0; i < some.size(); ++i) {
        is_valid_.data()[first + i] = some[i] ? 1 : 0;
        if (some[i]) {
          take(first + i, std::get<Vector>(*some[i]));
        }
      }
    }
  }

  const FieldStore& field_;
  std::span<const std::uint32_t> rows_;
  Cancellation& cancellation_;
  Array<std::uint8_t> is_valid_ = allocate_array<std::uint8_t>(rows_.size());
};

}  // namespace

Column vector_column(const FieldStore& field, std::span<const std::uint32_t> rows,
                     Cancellation& cancellation) {
  return VectorColumnReader(field, rows, cancellation).read();
}

}  // namespace nearfield::collection
