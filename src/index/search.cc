#include "index/search.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "base/stopwatch.h"
#include "index/access.h"
#include "index/checks.h"
#include "index/queries.h"
#include "runtime/calibration.h"

namespace nearfield::index {
namespace {

using detail::Access;

runtime::Call start_call(compute::Device& device, const Request& request, Location output,
                         Cancellation& cancellation) {
  const SearchOptions& options = request.options;
  if (request.lane != nullptr && &request.lane->device == &device) {
    return {*request.lane, request.stream(), cancellation};
  }
  return {device,
          runtime::stream_for(request.stream(),
                              {request.location(), output, Access::view(options.allow).location,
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

Search::Search(const Piece& piece, const Request& request, std::size_t k,
               Cancellation& cancellation)
    : snapshot_(*piece.snapshot),
      request_(request),
      count_(request.count(snapshot_.rows())),
      k_(k),
      candidates_(request.originals != nullptr
                      ? candidate_count(snapshot_.format(), snapshot_.rows(), request.options, k)
                      : k),
      output_(index::output_location(*snapshot_.device, request.options.output, request.location(),
                                     location_of(request.options.out))),
      call_(start_call(*snapshot_.device, request, output_, cancellation)),
      queries_(checked_queries()),
      eligibility_(make_eligibility(piece)),
      strategy_(choose_strategy(snapshot_, request.options, count_, candidates_,
                                snapshot_.hnsw ? eligibility_.share() : 1)) {
  call_.wait(snapshot_.ready);
  if (request.originals != nullptr) {
    call_.wait(request.originals->ready);
  }
}

MatrixView Search::checked_queries() {
  check_options(snapshot_.hnsw.has_value(), request_.options);
  if (request_.queries == nullptr) {
    return {};
  }
  if (!request_.own_rows) {
    check_vectors(*request_.queries, snapshot_.format().dim, "query");
    return *request_.queries;
  }
  check_row_numbers(*request_.queries, snapshot_.rows(), "rows");
  return as_column(call_, *request_.queries);
}

Eligibility Search::make_eligibility(const Piece& piece) {
  const SearchOptions& options = request_.options;
  std::optional<MatrixView> own_rows;
  if (request_.own_rows && Eligibility::is_per_query(options.exclude)) {
    own_rows = request_.queries != nullptr ? call_.to_host(queries_) : consecutive_rows(0, count_);
  }
  return {call_,
          snapshot_.rows(),
          count_,
          options.allow,
          options.exclude,
          own_rows ? &*own_rows : nullptr,
          request_.subset != nullptr ? request_.subset->mask_for(piece) : Mask{}};
}

Plan Search::plan() const {
  return {.device = snapshot_.device->id(),
          .method = strategy_.method,
          .exact = strategy_.method != Method::kWalk && !snapshot_.format().is_coded(),
          .reason = request_.originals != nullptr ? with_reranking(strategy_.reason, candidates_)
                                                  : strategy_.reason};
}

std::size_t Search::step_size(std::size_t k, Location output) const {
  const bool staged = call_.on_gpu() && output.is_host();
  const std::size_t results = staged ? k * (sizeof(std::int64_t) + sizeof(float)) : 0;
  // Candidates come to about twice this, but all in scratch, of which a step has some to spare.
  const std::size_t candidates =
      request_.originals != nullptr ? candidates_ * sizeof(std::int64_t) : 0;
  const std::size_t bytes = results + candidates + eligibility_.bytes_per_query();
  return strategy_.method == Method::kWalk
             ? queries_that_fit(call_, snapshot_.format(), count_, bytes)
             : queries_per_step(call_, snapshot_, count_, bytes);
}

compute::ScanArgs Search::prepare(runtime::Call& call, std::size_t first, std::size_t count) {
  compute::ScanArgs scan{.table = snapshot_.table.get(),
                         .least_merit = least_merit(snapshot_.format(), request_.options),
                         .config = request_.config,
                         .is_sparse = strategy_.method == Method::kScore};
  if (!request_.own_rows) {
    scan.queries =
        encode_queries(call, snapshot_, queries_, first, count,
                       strategy_.method == Method::kWalk && request_.originals == nullptr);
    eligibility_.apply(call, scan, first);
    return scan;
  }
  const MatrixView numbers =
      request_.queries != nullptr ? queries_.slice(first, count) : consecutive_rows(first, count);
  const compute::Matrix rows = call.input(numbers);
  scan.queries =
      encode_own_rows(call, request_.originals != nullptr ? *request_.originals : snapshot_, rows);
  const compute::RowLists selves = sort_lists(call, {.source = rows,
                                                     .row_count = snapshot_.rows(),
                                                     .status = scan.queries.status,
                                                     .skip_padding = true});
  eligibility_.apply(call, scan, first);
  if (!scan.exclude) {
    scan.exclude = selves;
  }
  return scan;
}

compute::WalkArgs Search::walk_for(const compute::ScanArgs& scan) const {
  return {.scan = scan,
          .graph = &snapshot_.graph,
          .ef = strategy_.ef,
          .budget = strategy_.budget,
          .share = strategy_.share};
}

void Search::enqueue(runtime::Call& call, const compute::ScanArgs& scan) const {
  if (request_.originals == nullptr) {
    rank(call, scan);
  } else {
    rerank(call, scan);
  }
}

compute::Results Search::rerank(runtime::Call& call, const compute::ScanArgs& scan) const {
  const std::size_t count = scan.queries.count;
  compute::ScanArgs of_codes = scan;
  of_codes.least_merit = -compute::kInfinity;
  of_codes.results = {call.scratch<std::int64_t>(count * candidates_),
                      call.scratch<float>(count * candidates_), call.scratch<std::int64_t>(count),
                      call.scratch<std::int32_t>(count), candidates_};
  rank(call, of_codes);
  const compute::RowLists candidates = sort_lists(
      call,
      {.source = compute::Matrix::dense(of_codes.results.rows, DType::kI64, count, candidates_),
       .row_count = snapshot_.rows(),
       .status = of_codes.results.status});
  call.queue().scan({.table = request_.originals->table.get(),
                     .queries = scan.queries,
                     .allow = candidates,
                     .least_merit = scan.least_merit,
                     .call_status = scan.call_status,
                     .results = scan.results},
                    call.context());
  return of_codes.results;
}

void Search::rank(runtime::Call& call, compute::ScanArgs scan) const {
  scan.queries = targets_for(call, snapshot_, scan.queries);
  if (strategy_.method == Method::kWalk) {
    call.queue().walk(walk_for(scan), call.context());
  } else {
    call.queue().scan(scan, call.context());
  }
}

Neighbors Search::rank_for_host(std::size_t first, std::size_t count, std::size_t k) {
  const runtime::Call::Step step(call_);
  NeighborsOutput output(call_, Location{}, count, k, nullptr);
  compute::ScanArgs scan = prepare(call_, first, count);
  scan.results = output.part(0, count);
  enqueue(call_, scan);
  return output.close({});
}

Shortlist Search::shortlist(std::size_t first, std::size_t count, std::size_t finalists) {
  const runtime::Call::Step step(call_);
  NeighborsOutput best(call_, Location{}, count, finalists, nullptr);
  compute::ScanArgs scan = prepare(call_, first, count);
  scan.least_merit = -compute::kInfinity;
  scan.results = best.part(0, count);
  const compute::Results on_device = rerank(call_, scan);

  NeighborsOutput candidates(call_, Location{}, count, candidates_, nullptr);
  const compute::Results on_host = candidates.part(0, count);
  call_.queue().copy(on_host.rows, on_device.rows);
  call_.queue().copy(on_host.scores, on_device.scores);
  call_.queue().copy(on_host.counts, on_device.counts);
  Plan of_codes = plan();
  of_codes.reason = strategy_.reason;
  return {.candidates = candidates.close(std::move(of_codes)), .finalists = best.close({})};
}

void Search::start() {
  const std::size_t step = step_size(k_, output_);
  if (count_ > step && !request_.own_rows) {
    check_queries(call_, snapshot_.format(), queries_);
  }
  NeighborsOutput& output = results_.emplace(call_, output_, count_, k_, request_.options.out);
  runtime::Pipeline::Done done;
  if (request_.options.progress) {
    done = [this](std::size_t end) { request_.options.progress("search", end, count_); };
  }
  // A Searcher keeps to its own workspace.
  pipeline_.emplace(call_, output_.is_host() && request_.lane == nullptr, std::move(done))
      .run(count_, step, [&](runtime::Call& call, std::size_t first, std::size_t count) {
        compute::ScanArgs scan = prepare(call, first, count);
        scan.results = output.part(call, first, count);
        enqueue(call, scan);
      });
}

Neighbors Search::finish() {
  pipeline_.value().finish();
  pipeline_.reset();
  return results_.value().close(plan());
}

Neighbors Search::run() {
  constexpr double kLargeScan = 0x1p32;
  const double terms = static_cast<double>(count_) * snapshot_.rows() * snapshot_.format().dim;
  const bool is_telling = terms >= kLargeScan && count_ >= kEfficientBatch && output_.is_host() &&
                          strategy_.method == Method::kScan && eligibility_.share() == 1 &&
                          !snapshot_.format().is_coded();
  const Stopwatch watch;
  start();
  Neighbors found = finish();
  if (is_telling) {
    runtime::note_scan(call_.device(), snapshot_.format().storage, terms, watch.seconds());
  }
  return found;
}

}  // namespace nearfield::index
