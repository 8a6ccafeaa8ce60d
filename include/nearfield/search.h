#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "nearfield/array.h"
#include "nearfield/row_filter.h"
#include "nearfield/types.h"

namespace nearfield {

/// The values of Neighbors::status. They report bad input in device arrays; bad input in host
/// arrays throws instead.
inline constexpr std::int32_t kOk = 0;
inline constexpr std::int32_t kBadQuery = 1;      ///< NaN, infinity, or zero under cosine.
inline constexpr std::int32_t kBadRowNumber = 2;  ///< A row number was out of range.

/// The method and the device that a search used, and why.
struct Plan {
  std::string device{};
  Method method = Method::kScan;
  bool exact = true;
  std::string reason{};
};

/// The best rows of each query, best first; among equal scores the lower row comes first. Slots
/// past a query's count hold row -1 and the worst score: -infinity, or +infinity for distances.
struct Neighbors {
  Array<std::int64_t> rows{};    ///< queries x k
  Array<float> scores{};         ///< queries x k
  Array<std::int64_t> counts{};  ///< queries x 1
  Array<std::int32_t> status{};  ///< queries x 1
  Plan plan{};

  /// Waits for results on a GPU and copies them to the host.
  [[nodiscard]] Neighbors to_host() const;
};

/// The results of a range search: a list of any length for each query, best first. Query i has the
/// elements from offsets[i] up to offsets[i + 1].
struct Matches {
  Array<std::int64_t> offsets{};  ///< (queries + 1) x 1
  Array<std::int64_t> rows{};     ///< matches x 1
  Array<float> scores{};          ///< matches x 1
  Array<std::int32_t> status{};   ///< queries x 1
  Plan plan{};

  /// Copies results on a GPU to the host.
  [[nodiscard]] Matches to_host() const;
};

struct SearchOptions {
  RowFilter allow{};
  RowFilter exclude{};
  /// Drops results that score worse than this. Equal scores stay.
  std::optional<float> threshold{};
  /// `ef` is the beam width of a graph walk, raised to at least k: higher is slower, with better
  /// recall. On compressed storage it also fixes how many candidates are reranked; without it, each
  /// query gets as many as it needs, and the host waits for the device. `exact` asks for an exact
  /// search instead. An uncompressed flat index is always exact, and needs neither.
  std::optional<std::size_t> ef{};
  /// In place of `ef`: the share of the true top k to find, on average, with the least effort. It
  /// is above 0 and at most 1. If no walk of the graph reaches it, the search is a scan.
  std::optional<double> recall{};
  bool exact = false;
  /// Overrides the planner with kScan or kWalk. kWalk needs a graph, and cannot go with `exact`.
  std::optional<Method> method{};
  Output output = Output::kAuto;
  /// Earlier results of the same shape, which are overwritten instead of allocating new ones.
  const Neighbors* out = nullptr;
  std::optional<Stream> stream{};
  Progress progress{};
  Timeout timeout{};
  Interrupt interrupt{};
};

}  // namespace nearfield
