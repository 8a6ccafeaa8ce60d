#include "index/arrays/checks.h"

#include <algorithm>

#include "base/elements.h"
#include "base/errors.h"

namespace nearfield::index {

void check_view(const MatrixView& view, const char* name) {
  if (view.dtype > DType::kBool) {
    refuse(name, " has an unknown element type");
  }
  if (view.rows == 0 || view.cols == 0) {
    return;
  }
  if (view.data == nullptr) {
    refuse(name, " has ", view.rows, " x ", view.cols, " elements, but no data");
  }
  const std::size_t addresses = reinterpret_cast<std::uintptr_t>(view.data) |
                                static_cast<std::size_t>(view.row_stride | view.col_stride);
  if (!view.location.is_host() && addresses % size_of(view.dtype) != 0) {
    refuse(name, " is on a GPU, where its address and strides must be multiples of ",
           size_of(view.dtype), " bytes");
  }
}

void check_dim(std::size_t dim, Metric metric) {
  if (dim == 0 || dim > kMaxDim) {
    refuse("the dimension is ", dim, ", but it must be from 1 to the limit of ", kMaxDim);
  }
  if (dim % compute::dims_per_element(metric) != 0) {
    refuse("the dimension is ", dim, ", but under hamming it counts the bits of whole bytes; use ",
           round_up(dim, 8), ", as numpy.packbits pads with zeros");
  }
}

void check_row_count(std::size_t rows) {
  if (rows > kMaxRows) {
    refuse(rows, " rows are past the limit of ", kMaxRows, " rows in one corpus");
  }
}

void check_vectors(const MatrixView& view, const compute::RowFormat& format, const char* noun,
                   std::uint64_t first, const char* holder) {
  const std::size_t dim = format.dim;
  if (format.metric == Metric::kHamming && view.dtype == DType::kBool) {
    refuse("the array holds bools, but hamming takes packed bits; pack them with numpy.packbits");
  }
  if (format.metric == Metric::kHamming && view.cols != dim) {
    refuse_row(noun, first, "has ", view.cols, " elements, but this ", holder, " holds ",
               format.public_dim(), " bits packed into ", dim, " bytes, as numpy.packbits gives");
  }
  if (view.cols != dim && view.rows > 0) {
    refuse_row(noun, first, "has dimension ", view.cols, ", but this ", holder, " holds ", dim);
  }
  if (view.cols != dim) {
    refuse("the array has dimension ", view.cols, ", but this ", holder, " holds ", dim);
  }
  check_view(view, "the array");
}

void check_row_numbers(const MatrixView& view, std::size_t row_count, const char* name) {
  check_view(view, name);
  const Elements numbers = elements_of(view);
  if (numbers.size() > 0 && !is_integer(view.dtype)) {
    refuse(name, " must hold row numbers, which are integers");
  }
  if (!view.location.is_host()) {
    return;
  }
  for (std::size_t row = 0; row < view.rows; ++row) {
    for (std::size_t col = 0; col < view.cols; ++col) {
      const std::int64_t number = numbers.integer(row, col);
      if (number < -1 || number >= static_cast<std::int64_t>(row_count)) {
        refuse(name, " holds the row number ", number, ", which is out of range for ", row_count,
               " rows");
      }
    }
  }
}

void check_k(std::size_t k, std::size_t queries) {
  if (k == 0) {
    refuse("k is 0, but it must be at least 1");
  }
  if (k > kMaxResults / std::max<std::size_t>(queries, 1)) {
    refuse("k = ", k, " for ", queries, " queries is past the limit of ", kMaxResults,
           " results in one call");
  }
}

compute::Encoding encoding_for(const compute::RowFormat& format, DType source,
                               bool will_be_quantized) {
  const bool cosine = format.metric == Metric::kCosine;
  const bool rounds = format.storage == Storage::kF16 && source != DType::kF16;
  const bool is_quantized = will_be_quantized || format.is_coded();
  return {.storage = format.is_coded() ? Storage::kF32 : format.storage,
          .normalize = cosine && (format.is_coded() || rounds),
          .reject_zero = cosine,
          .reject_tiny = rounds && !cosine,
          .code_limit = is_quantized && !cosine ? compute::kLargestCompressed : compute::kInfinity,
          .wants_bytes = format.metric == Metric::kHamming};
}

void check_defect(compute::DefectWord word, const char* noun) {
  if (word == compute::kNoDefect) {
    return;
  }
  const std::uint64_t row = compute::defective_row(word);
  switch (compute::defect_of(word)) {
    case compute::Defect::kZero:
      refuse_row(noun, row, "is all zeros, which has no direction for the cosine metric");
    case compute::Defect::kTooLarge:
      refuse_row(noun, row, "has a value beyond 65504, which f16 storage cannot hold; ",
                 "scale the rows or use f32 storage");
    case compute::Defect::kTooLargeToCompress:
      refuse_row(noun, row, "has a value that compressed storage cannot hold: the limit is 2^48 ",
                 "in a row, and 2^63 / sqrt(dim) in a query; ",
                 "scale the data or use f32 storage");
    case compute::Defect::kTooSmall:
      refuse_row(noun, row, "has only values below 6.1e-5, which f16 storage cannot hold with ",
                 "its usual precision; scale the rows or use f32 storage");
    case compute::Defect::kNotByte:
      refuse_row(noun, row, "has a value that is not a whole number from 0 to 255, but hamming ",
                 "takes packed bits; pack them as uint8, as numpy.packbits does");
    default:
      refuse_row(noun, row, "has NaN or infinity, or a value that is not finite as a float32");
  }
}

RowCheck::RowCheck(runtime::Call& call) : call_(call), word_(call.scratch<compute::DefectWord>(1)) {
  call.queue().fill(word_, 0xFF);
}

}  // namespace nearfield::index
