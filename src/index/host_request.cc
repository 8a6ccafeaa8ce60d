#include "index/host_request.h"

#include <algorithm>
#include <memory>
#include <numeric>
#include <utility>

#include "base/elements.h"
#include "index/access.h"
#include "index/gather.h"
#include "index/planner.h"
#include "index/row_set.h"
#include "index/serving.h"

namespace nearfield::index {

using detail::Access;
using Kind = Access::FilterKind;

std::vector<std::size_t> consecutive_queries(std::size_t first, std::size_t count) {
  std::vector<std::size_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

HostRequest::HostRequest(const detail::CorpusState& corpus, const Request& request,
                         Cancellation& cancellation)
    : corpus_(corpus),
      request_(request),
      count_(request.count(corpus.rows())),
      host_(runtime::cpu_device(), request.stream(), cancellation) {
  check_options(corpus.hnsw().has_value(), request.options);
  take_queries();
  take_filters();
}

void HostRequest::take_queries() {
  if (!request_.own_rows) {
    HostQueries queries(host_, corpus_.format(), *request_.queries);
    vectors_ = queries.view;
    status_ = std::move(queries.status);
    return;
  }
  status_.assign(count_, kOk);
  if (request_.queries == nullptr) {
    return;
  }
  const HostNumbers& rows = own_rows_.emplace(host_, *request_.queries, corpus_.rows(), "rows");
  for (std::size_t query = 0; query < count_; ++query) {
    status_[query] = rows.numbers[query] < 0 ? compute::kSkipped : kOk;
  }
  for (const std::size_t query : rows.faults) {
    status_[query] = kBadRowNumber;
  }
}

RowFilter HostRequest::to_host(const RowFilter& filter, const char* name) {
  if (detail::RowSetState* set = Access::set(filter)) {
    return set->copy_to_host(host_.cancellation());
  }
  const MatrixView& view = Access::view(filter);
  if (view.location.is_host() || Access::kind(filter) == Kind::kMask) {
    return filter;
  }
  const HostNumbers& numbers = numbers_.emplace_back(host_, view, corpus_.rows(), name);
  const auto blame = [&](std::size_t query) {
    status_[query] = status_[query] == kOk ? kBadRowNumber : status_[query];
  };
  if (Access::kind(filter) == Kind::kRows) {
    for (std::size_t query = 0; query < count_ && !numbers.faults.empty(); ++query) {
      blame(query);
    }
    return RowFilter::rows(numbers.view());
  }
  for (const std::size_t fault : numbers.faults) {
    if (numbers.rows == count_) {  // Or else the filter is about to be refused.
      blame(fault / numbers.cols);
    }
  }
  return RowFilter::per_query(numbers.view());
}

void HostRequest::take_filters() {
  const std::uint32_t rows = corpus_.rows();
  const RowFilter allow = to_host(request_.options.allow, "allow");
  const RowFilter exclude = to_host(request_.options.exclude, "exclude");
  const Mask given = request_.subset != nullptr ? request_.subset->select(RowMap(0, rows)) : Mask{};
  Eligibility(host_, rows, count_, allow, exclude, nullptr, given).apply(host_, filters_, 0);

  const auto* words = filters_.mask.host<std::uint32_t>();
  if (rows > 0 && words != given.bits.host<std::uint32_t>()) {
    own_subset_.emplace(RowMap(0, rows).select({words, mask_words(rows)}), rows);
  }
}

std::int64_t HostRequest::own_row(std::size_t query) const {
  return own_rows_ ? own_rows_->numbers[query] : static_cast<std::int64_t>(query);
}

MatrixView HostRequest::queries(Pieces pieces, QueryNumbers numbers) const {
  const std::size_t count = numbers.size();
  if (!request_.own_rows && numbers.back() - numbers.front() + 1 == count) {
    return vectors_.slice(numbers.front(), count);
  }
  const std::size_t dim = corpus_.format().dim;
  const auto values = std::make_shared<std::vector<float>>(count * dim, 1.0F);
  MatrixView view = MatrixView::of(values->data(), count, dim);
  view.owner = values;
  if (!request_.own_rows) {
    for (std::size_t i = 0; i < count; ++i) {
      read_row(elements_of(vectors_), numbers[i], values->data() + i * dim);
    }
    return view;
  }
  std::vector<std::int64_t> rows(count);
  std::ranges::transform(numbers, rows.begin(), [&](std::size_t query) { return own_row(query); });
  const auto read = [&](const Venue& venue) {
    gather_from(venue.pieces, rows, false, values->data(), host_.cancellation());
    return count;
  };
  corpus_.originals() != nullptr
      ? serve(corpus_.truest(), {.prefers_host = true}, host_.cancellation(), read)
      : read({pieces});
  return view;
}

LocalLists HostRequest::local_lists(const compute::RowLists& lists, bool adds_own_rows,
                                    const RowMap& rows, QueryNumbers numbers) const {
  LocalLists local;
  if (!lists && !adds_own_rows) {
    return local;
  }
  const auto add = [&](std::uint32_t global) {
    if (const std::uint32_t row = rows.to_local(global); row != compute::kNoRow) {
      local.rows.push_back(row);
    }
  };
  const auto* offsets = lists.offsets.host<std::uint64_t>();
  const auto* listed = lists.rows.host<std::uint32_t>();
  local.offsets.push_back(0);
  for (const std::size_t query : numbers) {
    if (lists) {
      std::for_each(listed + offsets[query], listed + offsets[query + 1], add);
    }
    if (adds_own_rows) {
      add(static_cast<std::uint32_t>(own_row(query)));
    }
    local.offsets.push_back(std::ssize(local.rows));
  }
  return local;
}

LocalLists HostRequest::allowed(const RowMap& rows, QueryNumbers numbers) const {
  return local_lists(filters_.allow, false, rows, numbers);
}

LocalLists HostRequest::excluded(const RowMap& rows, QueryNumbers numbers) const {
  return local_lists(filters_.exclude, request_.own_rows, rows, numbers);
}

}  // namespace nearfield::index
