#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "compute/operations.h"
#include "index/filter/bitmap.h"
#include "nearfield/row_filter.h"
#include "runtime/call.h"

namespace nearfield::index {

/// The rows that a search may return, in the form that kernels take: one mask for the filters that
/// hold for all queries, and a sorted list for each query for the others.
class Eligibility {
 public:
  /// Checks the filters and converts them, in memory that lasts as long as the call's current step.
  /// `bitmap`, if given, takes the place of an `allow` for all queries. `own_rows`, if given, is a
  /// column on the host with a row that is added to each query's own `exclude` list.
  Eligibility(runtime::Call& call, std::uint32_t row_count, std::size_t queries,
              const RowFilter& allow, const RowFilter& exclude, const Bitmap* bitmap = nullptr,
              const MatrixView* own_rows = nullptr);

  /// Sets the filters of `scan`, whose queries start with the search's query `first`. `call` is the
  /// constructor's, or one that runs beside it.
  void apply(runtime::Call& call, compute::ScanArgs& scan, std::size_t first) const;

  /// Estimates the share of the rows that are eligible for a query. An uncounted mask is taken to
  /// pass every row.
  [[nodiscard]] double selectivity() const;

  /// Whether the mask comes from flags or a RowSet on a GPU, which the host cannot see.
  [[nodiscard]] bool is_uncounted() const noexcept { return is_uncounted_; }
  /// Counts the rows that an uncounted mask passes, for which it waits for the device.
  void count_mask();

  /// A rougher estimate, from filters that have not been checked or converted.
  [[nodiscard]] static double rough_selectivity(const RowFilter& allow, const RowFilter& exclude,
                                                std::uint32_t row_count, std::size_t queries);

  /// The scratch that `apply` takes for each query.
  [[nodiscard]] std::size_t bytes_per_query() const noexcept;

 private:
  /// Lists from the host are sorted at once; those on the device, as their queries come up.
  struct Lists {
    compute::RowLists sorted{};
    std::optional<MatrixView> on_device{};
  };

  void add_to_mask(const RowFilter& filter, bool value, const char* name);
  [[nodiscard]] compute::Matrix upload_as_bits(const MatrixView& flags, bool value);
  void limit_passing(std::size_t most) noexcept;
  [[nodiscard]] Lists make_lists(const RowFilter& filter, const char* name,
                                 const MatrixView* own_rows) const;
  [[nodiscard]] compute::RowLists lists_for(runtime::Call& call, const Lists& lists,
                                            const compute::Queries& queries,
                                            std::size_t first) const;

  runtime::Call& call_;
  const RowFilter& allow_filter_;
  const RowFilter& exclude_filter_;
  const Bitmap* bitmap_;
  std::uint32_t row_count_;
  std::size_t queries_;
  compute::Buffer mask_;
  std::uint32_t most_passing_;  ///< No more rows than this pass the mask.
  bool is_uncounted_ = false;
  compute::Buffer call_status_;
  Lists allow_;
  Lists exclude_;
};

/// Sorts a list for each query on the device, in the call's current step.
[[nodiscard]] compute::RowLists sort_lists(runtime::Call& call, compute::ListArgs args);

}  // namespace nearfield::index
