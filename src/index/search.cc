#include "index/search.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "index/access.h"
#include "index/checks.h"
#include "index/outputs.h"
#include "index/queries.h"

namespace nearfield::index {
namespace {

using detail::Access;

std::size_t count_queries(const Request& request) {
  if (request.queries == nullptr) {
    return request.snapshot.rows();
  }
  return request.queries->rows * (request.own_rows ? request.queries->cols : 1);
}

Location location_of(const MatrixView* view) {
  return view != nullptr ? view->location : Location{};
}

runtime::Call start_call(const Request& request, Location output, Cancellation& cancellation) {
  const SearchOptions& options = request.options;
  if (request.lane != nullptr) {
    return {*request.lane, options.stream ? options.stream : request.lane_stream, cancellation};
  }
  return {*request.snapshot.device,
          runtime::stream_for(options.stream, {location_of(request.queries), output,
                                               Access::view(options.allow).location,
                                               Access::view(options.exclude).location}),
          cancellation};
}

/// A column of `count` consecutive row numbers.
MatrixView consecutive_rows(std::size_t first, std::size_t count) {
  const auto numbers = std::make_shared<std::vector<std::uint32_t>>(count);
  std::iota(numbers->begin(), numbers->end(), static_cast<std::uint32_t>(first));
  MatrixView view = MatrixView::of(numbers->data(), count, 1);
  view.owner = numbers;
  return view;
}

}  // namespace

Search::Search(const Request& request, std::size_t k)
    : request_(request),
      count_(count_queries(request)),
      k_(k),
      output_(index::output_location(*request.snapshot.device, request.options.output,
                                     location_of(request.queries),
                                     index::location_of(request.options.out))),
      cancellation_(request.options.timeout, request.options.interrupt),
      call_(start_call(request, output_, cancellation_)),
      queries_(checked_queries()),
      eligibility_(make_eligibility()),
      strategy_(choose_strategy(request.snapshot, request.options, count_, k, eligibility_)) {
  call_.wait(request.snapshot.ready);
}

MatrixView Search::checked_queries() {
  check_options(request_.snapshot, request_.options);
  if (request_.queries == nullptr) {
    return {};
  }
  if (!request_.own_rows) {
    check_vectors(*request_.queries, request_.snapshot.format().dim, "query");
    return *request_.queries;
  }
  check_row_numbers(*request_.queries, request_.snapshot.rows(), "rows");
  return as_column(call_, *request_.queries);
}

Eligibility Search::make_eligibility() {
  const SearchOptions& options = request_.options;
  std::optional<MatrixView> own_rows;
  if (request_.own_rows && Eligibility::is_per_query(options.exclude)) {
    own_rows = request_.queries != nullptr ? call_.to_host(queries_) : consecutive_rows(0, count_);
  }
  return {call_,           request_.snapshot.rows(),        count_,         options.allow,
          options.exclude, own_rows ? &*own_rows : nullptr, request_.subset};
}

Plan Search::plan() const {
  const detail::Snapshot& snapshot = request_.snapshot;
  return {.device = snapshot.device->id(),
          .method = strategy_.method,
          .exact = strategy_.method != Method::kWalk,
          .reason = std::string(strategy_.reason) + "; on this device because " + snapshot.reason};
}

std::size_t Search::step_size(std::size_t k, Location output) const {
  const bool staged = call_.on_gpu() && output.is_host();
  const std::size_t results = staged ? k * (sizeof(std::int64_t) + sizeof(float)) : 0;
  const std::size_t bytes = results + eligibility_.bytes_per_query();
  return strategy_.method == Method::kWalk ? queries_that_fit(request_.snapshot, bytes)
                                           : queries_per_step(request_.snapshot, bytes);
}

compute::ScanArgs Search::prepare(std::size_t first, std::size_t count) {
  const detail::Snapshot& snapshot = request_.snapshot;
  compute::ScanArgs scan{.table = snapshot.table.get(),
                         .config = request_.config,
                         .is_sparse = strategy_.method == Method::kScore};
  if (const auto threshold = request_.options.threshold) {
    scan.least_merit = compute::flip_if(snapshot.format().metric == Metric::kEuclidean, *threshold);
  }
  if (!request_.own_rows) {
    scan.queries =
        encode_queries(call_, snapshot, queries_, first, count, strategy_.method == Method::kWalk);
    eligibility_.apply(scan, first);
    return scan;
  }
  const MatrixView numbers =
      request_.queries != nullptr ? queries_.slice(first, count) : consecutive_rows(first, count);
  const compute::Matrix rows = call_.input(numbers);
  scan.queries = encode_own_rows(call_, snapshot, rows);
  const compute::RowLists selves = sort_lists(call_, {.source = rows,
                                                      .row_count = snapshot.rows(),
                                                      .status = scan.queries.status,
                                                      .skip_padding = true});
  eligibility_.apply(scan, first);
  if (!scan.exclude) {
    scan.exclude = selves;
  }
  return scan;
}

compute::WalkArgs Search::walk_for(const compute::ScanArgs& scan) const {
  return {.scan = scan,
          .graph = &request_.snapshot.graph,
          .ef = strategy_.ef,
          .budget = strategy_.budget,
          .share = strategy_.share};
}

void Search::enqueue(const compute::ScanArgs& scan) {
  if (strategy_.method == Method::kWalk) {
    call_.queue().walk(walk_for(scan), call_.context());
  } else {
    call_.queue().scan(scan, call_.context());
  }
}

Neighbors Search::run() {
  const Progress& progress = request_.options.progress;
  const std::size_t step = step_size(k_, output_);
  if (count_ > step && !request_.own_rows) {
    check_queries(call_, request_.snapshot, queries_);
  }
  NeighborsOutput output(call_, output_, count_, k_, request_.options.out);
  for (std::size_t first = 0; first < count_; first += step) {
    cancellation_.check();
    const std::size_t count = std::min(step, count_ - first);
    const runtime::Call::Step scope(call_);
    compute::ScanArgs scan = prepare(first, count);
    scan.results = output.part(first, count);
    enqueue(scan);
    if (progress || (first + count < count_ && call_.is_staged())) {
      call_.finish();
    }
    if (progress) {
      progress("search", first + count, count_);
    }
  }
  return output.close(plan());
}

Neighbors search(const Request& request, std::size_t k) {
  check_k(k, count_queries(request));
  return Search(request, k).run();
}

}  // namespace nearfield::index
