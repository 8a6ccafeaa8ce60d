#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "backends/cpu/kernels.h"
#include "backends/cpu/row_batch.h"
#include "backends/cpu/scan_queries.h"
#include "backends/cpu/shortlists.h"
#include "backends/cpu/tasks.h"
#include "compute/device.h"

namespace nearfield::cpu {

/// One pass of a scan: some of its queries, numbered from 0, and their best rows so far. Every way
/// of scanning only chooses which rows to `consider`, so all give the same results. Thread-safe
/// until `finish`.
class Scanner {
 public:
  /// The results wanted of each query: no more than it can have, but at least 1.
  [[nodiscard]] static std::size_t k_of(const compute::ScanArgs& args) noexcept;

  /// Takes memory from the workspace's current scope.
  Scanner(const compute::ScanArgs& args, std::span<const std::uint32_t> queries,
          compute::Context context);

  [[nodiscard]] const Kernels& kernels() const noexcept { return kernels_; }
  [[nodiscard]] const compute::RowTable& table() const noexcept { return *args_.table; }
  [[nodiscard]] const std::uint32_t* mask() const noexcept {
    return args_.mask.address<std::uint32_t>();
  }
  /// No more rows than this pass the mask.
  [[nodiscard]] std::size_t most_passing() const noexcept {
    return std::min(args_.most_passing, table().rows());
  }
  [[nodiscard]] std::size_t query_count() const noexcept { return numbers_.size(); }
  [[nodiscard]] std::size_t k() const noexcept { return k_of(args_); }

  [[nodiscard]] bool is_searched(std::size_t query) const noexcept {
    return queries_.status(numbers_[query]) == kOk;
  }
  [[nodiscard]] const float* vector(std::size_t query) const noexcept {
    return queries_.vector(numbers_[query]);
  }
  [[nodiscard]] float norm(std::size_t query) const noexcept {
    return queries_.norm(numbers_[query]);
  }
  [[nodiscard]] std::span<const std::uint32_t> allowed(std::size_t query) const noexcept {
    return queries_.allowed(numbers_[query]);
  }

  /// A row with less merit than this can no longer be among the query's results.
  [[nodiscard]] float least_merit(std::size_t query) const noexcept {
    return compute::merit_of(shortlists_.bar(query));
  }

  /// Scores rows that pass the mask directly, and keeps the best. Each row comes once at most.
  void consider(std::size_t query, const RowBatch& rows) noexcept;
  /// The overload for a run, whose rows need not pass the mask.
  void consider(std::size_t query, const RowRun& rows) noexcept;

  /// Writes these queries' results.
  void finish();

 private:
  /// Offers the shortlist the rows of `part`, which is at most RowBatch::kCapacity long.
  template <class Rows>
  void keep_best(std::size_t query, const Rows& rows, const float* merits, Range part) noexcept;

  const compute::ScanArgs& args_;
  ScanQueries queries_;
  std::span<const std::uint32_t> numbers_;  ///< The scan's numbers for this pass's queries.
  const Kernels& kernels_ = best_kernels();
  Shortlists shortlists_;
};

}  // namespace nearfield::cpu
