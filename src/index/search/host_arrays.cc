#include "index/search/host_arrays.h"

#include <algorithm>
#include <memory>

#include "base/elements.h"
#include "index/arrays/checks.h"
#include "index/search/query.h"
#include "nearfield/search.h"

namespace nearfield::index {

HostNumbers::HostNumbers(runtime::Call& host, const MatrixView& view, std::size_t row_count,
                         const char* name)
    : rows(view.rows), cols(view.cols) {
  check_row_numbers(view, row_count, name);
  const MatrixView on_host = host.to_host(view);
  const Elements given = elements_of(on_host);
  numbers.resize(given.size());
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    numbers[i] = given.integer(i);
    if (numbers[i] < -1 || numbers[i] >= static_cast<std::int64_t>(row_count)) {
      numbers[i] = -1;
      out_of_range.push_back(i);
    }
  }
}

HostQueries::HostQueries(runtime::Call& host, const compute::RowFormat& format,
                         const MatrixView& given) {
  check_vectors(given, format, "query");
  view = host.to_host(given);
  if (given.location.is_host() || given.rows == 0) {
    check_queries(host, format, view);
    status.assign(given.rows, kOk);
    return;
  }
  status = statuses_of(host, format, view);
  if (std::ranges::all_of(status, [](std::int32_t one) { return one == kOk; })) {
    return;
  }
  const auto values = std::make_shared<std::vector<float>>(view.rows * view.cols, 1.0F);
  for (std::size_t query = 0; query < view.rows; ++query) {
    if (status[query] == kOk) {
      read_row(elements_of(view), query, values->data() + query * view.cols);
    }
  }
  view = MatrixView::of(values->data(), view.rows, view.cols);
  view.owner = values;
}

}  // namespace nearfield::index
