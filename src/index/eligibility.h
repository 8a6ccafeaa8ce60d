#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "compute/operations.h"
#include "index/subset.h"
#include "nearfield/row_filter.h"
#include "runtime/call.h"

namespace nearfield::index {

/// A call's `allow` and `exclude` in the device's terms: what holds for all queries becomes one
/// bitset, and the rest a sorted list for each query.
class Eligibility {
 public:
  /// Checks the filters and prepares them, in memory that lasts as long as the call's current step.
  /// If `own_rows` is given, a column on the host, per-query exclusions also hold each query's own.
  /// A `subset` that has bits takes the place of an `allow` for all queries.
  Eligibility(runtime::Call& call, std::uint32_t row_count, std::size_t queries,
              const RowFilter& allow, const RowFilter& exclude, const MatrixView* own_rows,
              Mask subset = {});

  /// Fills in the filters of a scan whose queries are set and start with the call's query `first`.
  /// `call` is the constructor's, or one that runs beside it.
  void apply(runtime::Call& call, compute::ScanArgs& scan, std::size_t first) const;

  /// About what share of the rows a query may have. It waits for nothing: a mask or a set on a GPU
  /// is taken to pass every row.
  [[nodiscard]] double share() const;

  /// The same more roughly, before anything is checked or prepared.
  [[nodiscard]] static double rough_share(const RowFilter& allow, const RowFilter& exclude,
                                          std::uint32_t row_count, std::size_t queries);

  /// What apply takes for each query.
  [[nodiscard]] std::size_t bytes_per_query() const noexcept;

  [[nodiscard]] static bool is_per_query(const RowFilter& filter) noexcept;

 private:
  /// Lists from the host are sorted at once; those on the device, as their queries come up.
  struct Lists {
    compute::RowLists sorted{};
    std::optional<MatrixView> on_device{};
  };

  void add_to_mask(const RowFilter& filter, bool value, const char* name);
  [[nodiscard]] Lists make_lists(const RowFilter& filter, const char* name,
                                 const MatrixView* own_rows) const;
  [[nodiscard]] compute::RowLists lists_for(runtime::Call& call, const Lists& lists,
                                            const compute::Queries& queries,
                                            std::size_t first) const;

  runtime::Call& call_;
  const RowFilter& allow_filter_;
  const RowFilter& exclude_filter_;
  Mask subset_;
  std::uint32_t row_count_;
  std::size_t queries_;
  compute::Buffer mask_;
  compute::Buffer call_status_;
  Lists allow_;
  Lists exclude_;
};

/// Sorts a list for each query on the device, in the call's current step.
[[nodiscard]] compute::RowLists sort_lists(runtime::Call& call, compute::ListArgs args);

}  // namespace nearfield::index
