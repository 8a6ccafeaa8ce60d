#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "index/corpus_state.h"
#include "index/eligibility.h"
#include "index/host_arrays.h"
#include "index/request.h"
#include "runtime/call.h"

namespace nearfield::index {

/// A list of local rows for each query, or no lists.
struct LocalLists {
  [[nodiscard]] RowFilter filter() const {
    return offsets.empty() ? RowFilter() : RowFilter::ragged(offsets, rows);
  }

  std::vector<std::int64_t> offsets;
  std::vector<std::int64_t> rows;
};

/// Which of a request's queries are meant, ascending.
using QueryNumbers = std::span<const std::size_t>;

[[nodiscard]] std::vector<std::size_t> consecutive_queries(std::size_t first, std::size_t count);

/// A request with all its arrays checked and on the host, from where each piece gets its share.
/// Faults in device arrays become statuses, as they would on the device.
class HostRequest {
 public:
  HostRequest(const detail::CorpusState& corpus, const Request& request,
              Cancellation& cancellation);

  [[nodiscard]] std::size_t count() const noexcept { return count_; }
  /// The results of a query that is not kOk are to be dropped.
  [[nodiscard]] std::span<const std::int32_t> status() const noexcept { return status_; }

  /// The vectors of some queries. Stored rows are read from their originals, or else from the
  /// pieces.
  [[nodiscard]] MatrixView queries(Pieces pieces, QueryNumbers numbers) const;

  /// The rows that all queries may have; null for every row.
  [[nodiscard]] const Subset* subset() const noexcept {
    return own_subset_ ? &*own_subset_ : request_.subset;
  }
  [[nodiscard]] bool has_allow_lists() const noexcept { return static_cast<bool>(filters_.allow); }
  [[nodiscard]] LocalLists allowed(const RowMap& rows, QueryNumbers numbers) const;
  [[nodiscard]] LocalLists excluded(const RowMap& rows, QueryNumbers numbers) const;

 private:
  void take_queries();
  void take_filters();
  [[nodiscard]] RowFilter to_host(const RowFilter& filter, const char* name);
  [[nodiscard]] std::int64_t own_row(std::size_t query) const;
  [[nodiscard]] LocalLists local_lists(const compute::RowLists& lists, bool adds_own_rows,
                                       const RowMap& rows, QueryNumbers numbers) const;

  const detail::CorpusState& corpus_;
  const Request& request_;
  std::size_t count_;
  runtime::Call host_;
  std::vector<std::int32_t> status_;
  MatrixView vectors_;
  std::optional<HostNumbers> own_rows_;
  std::deque<HostNumbers> numbers_;
  compute::ScanArgs filters_;  ///< By global numbers.
  std::optional<Subset> own_subset_;
};

}  // namespace nearfield::index
