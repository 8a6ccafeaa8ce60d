#include "collection/search/query_copier.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/elements.h"
#include "collection/search/bulk.h"

namespace nearfield::collection {
namespace {

bool are_consecutive(const QueryNumbers& numbers) {
  const auto jumps = [](std::size_t one, std::size_t next) { return next != one + 1; };
  return std::ranges::adjacent_find(numbers, jumps) == numbers.end();
}

/// Some rows of a matrix on the host, as one matrix of the same type.
MatrixView select_rows(const MatrixView& matrix, const QueryNumbers& numbers,
                       Cancellation& cancellation) {
  if (are_consecutive(numbers)) {
    return matrix.slice(numbers.empty() ? 0 : numbers.front(), numbers.size());
  }
  const Elements source = elements_of(matrix);
  const std::size_t size = size_of(matrix.dtype);
  const std::size_t row_bytes = matrix.cols * size;
  const auto copy = allocate_array<std::uint8_t>(numbers.size(), row_bytes);
  const std::size_t run = std::cmp_equal(matrix.col_stride, size) ? matrix.cols : 1;
  const std::size_t rows_per_task = ceil_div(std::size_t{1} << 18, row_bytes);
  for_each_range(numbers.size(), rows_per_task, cancellation, [&](const TaskRange& range) {
    for (std::size_t row = range.first; row < range.end; ++row) {
      for (std::size_t col = 0; col < matrix.cols; col += run) {
        std::memcpy(copy.data() + row * row_bytes + col * size, source.at(numbers[row], col),
                    run * size);
      }
    }
  });
  MatrixView view = MatrixView::of(copy.data(), matrix.dtype, numbers.size(), matrix.cols);
  view.owner = copy.view().owner;
  return view;
}

}  // namespace

FieldQueries QueryCopier::operator()(const MatrixView& all) {
  return select_rows(all, numbers_, cancellation_);
}

FieldQueries QueryCopier::operator()(const SparseView& all) {
  for (const std::size_t element : select_elements(all.offsets)) {
    indices_.push_back(all.indices[element]);
    weights_.push_back(all.weights[element]);
  }
  return SparseView{offsets_, indices_, weights_};
}

FieldQueries QueryCopier::operator()(const MultiView& all) {
  const QueryNumbers rows = select_elements(all.offsets);
  return MultiView{offsets_, select_rows(all.vectors, rows, cancellation_)};
}

FieldQueries QueryCopier::operator()(std::span<const std::string> all) {
  for (const std::size_t number : numbers_) {
    texts_.push_back(all[number]);
  }
  return std::span<const std::string>(texts_);
}

QueryNumbers QueryCopier::select_elements(std::span<const std::int64_t> offsets) {
  QueryNumbers elements;
  for (const std::size_t number : numbers_) {
    for (std::int64_t element = offsets[number]; element < offsets[number + 1]; ++element) {
      elements.push_back(element);
    }
    offsets_.push_back(std::ssize(elements));
  }
  return elements;
}

}  // namespace nearfield::collection
