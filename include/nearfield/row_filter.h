#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <utility>

#include "nearfield/array.h"
#include "nearfield/matrix_view.h"
#include "nearfield/row_set.h"

namespace nearfield {

/// The rows that one search allows or excludes. It views its arguments and copies nothing.
///
/// Row numbers may be unsorted and repeated, and -1 is ignored. Any other number out of range
/// throws kInvalidArgument in a host array, and gives kBadRowNumber in a device array.
class RowFilter {
 public:
  /// No filter.
  RowFilter() = default;

  /// For all queries: the members of a set.
  RowFilter(RowSet set) : kind_(Kind::kSet), set_(std::move(set)) {}  // NOLINT(*-explicit-*)

  /// For all queries: one row of bools or bytes, an element for each row of the corpus.
  [[nodiscard]] static RowFilter mask(MatrixView mask) { return {Kind::kMask, std::move(mask)}; }

  /// For all queries: every element of a matrix of integers.
  [[nodiscard]] static RowFilter rows(MatrixView rows) { return {Kind::kRows, std::move(rows)}; }

  /// For query i: row i of a matrix of integers.
  [[nodiscard]] static RowFilter per_query(MatrixView rows) {
    return {Kind::kPerQuery, std::move(rows)};
  }

  /// For query i: `rows` from offsets[i] up to offsets[i + 1]. Both are on the host.
  [[nodiscard]] static RowFilter ragged(std::span<const std::int64_t> offsets,
                                        std::span<const std::int64_t> rows) {
    RowFilter filter(Kind::kRagged, MatrixView::of(rows));
    filter.offsets_ = offsets;
    return filter;
  }

 private:
  friend detail::Access;
  enum class Kind : std::uint8_t { kNone, kSet, kMask, kRows, kPerQuery, kRagged };

  RowFilter(Kind kind, MatrixView view) : kind_(kind), view_(std::move(view)) {}

  Kind kind_ = Kind::kNone;
  MatrixView view_;
  std::span<const std::int64_t> offsets_;
  std::span<const std::uint32_t> list_numbers_;  ///< If queries share ragged lists: each one's.
  std::optional<RowSet> set_;
};

}  // namespace nearfield
