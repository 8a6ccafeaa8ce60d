// Validates the arguments that several calls share. Each check throws kInvalidArgument.
#pragma once

#include <cstddef>
#include <cstdint>

#include "compute/encoding.h"
#include "compute/row_table.h"
#include "nearfield/matrix_view.h"
#include "runtime/call.h"

namespace nearfield::index {

/// Checks that the view has data, a known type and usable strides. `name` is the argument's.
void check_view(const MatrixView& view, const char* name);

/// Checks a dimension as users give it, which under Hamming counts bits.
void check_dim(std::size_t dim, Metric metric = Metric::kCosine);
void check_row_count(std::size_t rows);

/// Checks the view and its dimension. In messages, `noun` is "row" or "query", the view's first
/// vector has the number `first`, and `holder` is "corpus" or "collection".
void check_vectors(const MatrixView& view, const compute::RowFormat& format, const char* noun,
                   std::uint64_t first = 0, const char* holder = "corpus");

/// Checks that the view holds integers and, on the host, that each is -1 or below `row_count`.
void check_row_numbers(const MatrixView& view, std::size_t row_count, const char* name);

/// Checks that k is at least 1, and that the results are within the limit.
void check_k(std::size_t k, std::size_t queries);

/// How rows of the type `source` are validated and converted for storage in `format`. Originals
/// `will_be_quantized` later, and are held to the limits of codes.
[[nodiscard]] compute::Encoding encoding_for(const compute::RowFormat& format, DType source,
                                             bool will_be_quantized = false);

/// Throws for the bad vector that `word` names, if it names one.
void check_defect(compute::DefectWord word, const char* noun);

/// Collects, on the device, the first bad row that a call's encode operations meet.
class RowCheck {
 public:
  explicit RowCheck(runtime::Call& call);

  /// For EncodeArgs::first_defect.
  [[nodiscard]] const compute::Buffer& word() const noexcept { return word_; }

  /// Waits for the call's work so far, and throws if it met a bad row.
  void finish() { check_defect(call_.read_back<compute::DefectWord>(word_).front(), "row"); }

 private:
  runtime::Call& call_;
  compute::Buffer word_;
};

}  // namespace nearfield::index
