#pragma once

#include <cstddef>
#include <optional>

#include "index/subset.h"
#include "nearfield/profile.h"
#include "nearfield/search.h"
#include "runtime/lane.h"

namespace nearfield::index {

/// What a call searches for, and with what.
struct Request {
  const SearchOptions& options;
  /// Vectors or, if `own_rows`, the numbers of stored rows; none then means every row.
  const MatrixView* queries = nullptr;
  bool own_rows = false;
  /// A Searcher's lane, the stream that it prefers and its settings.
  runtime::Lane* lane = nullptr;
  std::optional<Stream> lane_stream{};
  ScanConfig config{};
  const Subset* subset = nullptr;  ///< In place of an `allow` for all queries.
  /// Whether "auto" may choose by speed, and so differently from one call to the next.
  bool may_route = true;
  /// Of a piece of codes, on its device: they decide among the best codes.
  const detail::Snapshot* originals = nullptr;

  [[nodiscard]] std::size_t count(std::size_t corpus_rows) const noexcept {
    if (queries == nullptr) {
      return corpus_rows;
    }
    return queries->rows * (own_rows ? queries->cols : 1);
  }
  [[nodiscard]] Location location() const noexcept {
    return queries != nullptr ? queries->location : Location{};
  }
  [[nodiscard]] std::optional<Stream> stream() const noexcept {
    return options.stream ? options.stream : lane_stream;
  }
};

/// The options' threshold, as ScanArgs has it.
[[nodiscard]] inline float least_merit(const compute::RowFormat& format,
                                       const SearchOptions& options) {
  return options.threshold
             ? compute::flip_if(format.metric == Metric::kEuclidean, *options.threshold)
             : -compute::kInfinity;
}

}  // namespace nearfield::index
