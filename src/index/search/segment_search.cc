#include "index/search/segment_search.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "base/stopwatch.h"
#include "index/arrays/checks.h"
#include "index/segment/verification.h"
#include "runtime/calibration.h"

namespace nearfield::index {
namespace {

using detail::Access;

runtime::Call start_call(compute::Device& device, const Query& query, Location output,
                         Cancellation& cancellation) {
  const SearchOptions& options = query.options;
  if (query.lane != nullptr && &query.lane->device == &device) {
    return {*query.lane, query.stream(), cancellation};
  }
  return {device,
          runtime::stream_for(query.stream(),
                              {query.location(), output, Access::view(options.allow).location,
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

SegmentSearch::SegmentSearch(const Shard& shard, const Query& query, std::size_t k,
                             Cancellation& cancellation)
    : segment_(*shard.segment),
      query_(query),
      count_(query.count(segment_.rows)),
      k_(k),
      candidates_(query.originals != nullptr
                      ? candidate_count(segment_.format, segment_.rows, query.options, k)
                      : k),
      output_(query.destination().on(*segment_.device)),
      call_(start_call(*segment_.device, query, output_, cancellation)),
      input_(checked_input()) {
  convert_filters(shard);
  // Only the CPU's scan of a flat index has no use for the selectivity.
  plan_ = plan_query(segment_, query.options,
                     {.queries = count_,
                      .k = candidates_,
                      .is_shortlist = query.is_shortlist || query.originals != nullptr,
                      .selectivity = segment_.hnsw || call_.on_gpu() ? selectivity() : 1,
                      .is_uncounted = eligibility_ && eligibility_->is_uncounted()});
  call_.wait(segment_.ready);
  if (query.originals != nullptr) {
    call_.wait(query.originals->ready);
  }
}

MatrixView SegmentSearch::checked_input() {
  check_options(segment_.hnsw.has_value(), query_.options);
  if (query_.input == nullptr) {
    return {};
  }
  if (!query_.own_rows) {
    check_vectors(*query_.input, segment_.format, "query");
    return *query_.input;
  }
  check_row_numbers(*query_.input, segment_.rows, "rows");
  return as_column(call_, *query_.input);
}

void SegmentSearch::convert_filters(const Shard& shard) {
  const SearchOptions& options = query_.options;
  if (query_.allowed == nullptr && Access::kind(options.allow) == Access::FilterKind::kNone &&
      Access::kind(options.exclude) == Access::FilterKind::kNone) {
    return;
  }
  std::optional<MatrixView> own_rows;
  if (query_.own_rows && Access::is_per_query(options.exclude)) {
    own_rows = query_.input != nullptr ? call_.to_host(input_) : consecutive_rows(0, count_);
  }
  eligibility_.emplace(call_, segment_.rows, count_, options.allow, options.exclude,
                       query_.allowed != nullptr ? &query_.allowed->for_shard(shard.rows) : nullptr,
                       own_rows ? &*own_rows : nullptr);
  // A call whose results go to the host waits anyway. For a batch, one more wait is worth a plan
  // that knows the mask.
  constexpr std::size_t kLeastQueriesToCount = 64;
  if (output_.is_host() && count_ >= kLeastQueriesToCount) {
    eligibility_->count_mask();
  }
}

double SegmentSearch::selectivity() const { return eligibility_ ? eligibility_->selectivity() : 1; }

Plan SegmentSearch::plan() const {
  return {.device = segment_.device->id(),
          .method = plan_.method,
          .exact = plan_.method != Method::kWalk && !segment_.format.is_quantized(),
          .reason = query_.originals != nullptr ? with_reranking(plan_.reason, candidates_)
                                                : plan_.reason};
}

std::size_t SegmentSearch::step_size(std::size_t k, Location output) const {
  const bool staged = call_.on_gpu() && output.is_host();
  const std::size_t results = staged ? k * (sizeof(std::int64_t) + sizeof(float)) : 0;
  // Candidates take about twice this, but in scratch, of which a step has some to spare.
  const std::size_t candidates =
      query_.originals != nullptr ? candidates_ * sizeof(std::int64_t) : 0;
  const std::size_t bytes =
      results + candidates + (eligibility_ ? eligibility_->bytes_per_query() : 0);
  return plan_.method == Method::kWalk ? queries_that_fit(call_, segment_.format, count_, bytes)
                                       : queries_per_step(call_, segment_, count_, bytes);
}

std::size_t SegmentSearch::host_step_size(std::size_t k) const { return step_size(k, Location{}); }

compute::ScanArgs SegmentSearch::prepare(runtime::Call& call, std::size_t first,
                                         std::size_t count) {
  compute::ScanArgs scan{.table = segment_.table.get(),
                         .least_merit = query_.least_merit(segment_.format.metric),
                         .config = query_.config,
                         .is_sparse = plan_.is_sparse};
  compute::RowLists selves;
  if (query_.own_rows) {
    const MatrixView numbers =
        query_.input != nullptr ? input_.slice(first, count) : consecutive_rows(first, count);
    const compute::Matrix rows = call.input(numbers);
    const Segment& most_exact = query_.originals != nullptr ? *query_.originals : segment_;
    verify_rows(most_exact, call.cancellation(), numbers);
    scan.queries = encode_own_rows(call, *most_exact.table, rows);
    selves = sort_lists(call, {.source = rows,
                               .row_count = segment_.rows,
                               .status = scan.queries.status,
                               .skip_padding = true});
  } else {
    const bool is_read_once = plan_.method == Method::kWalk && query_.originals == nullptr;
    scan.queries = encode_queries(call, segment_, input_, first, count, is_read_once);
  }
  if (eligibility_) {
    eligibility_->apply(call, scan, first);
  }
  if (!scan.exclude) {
    scan.exclude = selves;  // Otherwise the query's own list has its row already.
  }
  return scan;
}

compute::WalkArgs SegmentSearch::walk_for(const compute::ScanArgs& scan) const {
  compute::WalkArgs walk = plan_.walk;
  walk.scan = scan;
  walk.graph = &segment_.graph;
  return walk;
}

void SegmentSearch::enqueue(runtime::Call& call, const compute::ScanArgs& scan) const {
  if (query_.originals == nullptr) {
    rank(call, scan);
  } else {
    rerank(call, scan);
  }
}

compute::Results SegmentSearch::rerank(runtime::Call& call, const compute::ScanArgs& scan) const {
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
       .row_count = segment_.rows,
       .status = of_codes.results.status});
  const compute::ScanArgs of_originals{.table = query_.originals->table.get(),
                                       .queries = scan.queries,
                                       .allow = candidates,
                                       .least_merit = scan.least_merit,
                                       .call_status = scan.call_status,
                                       .results = scan.results};
  verify_rows(*query_.originals, call.cancellation(), of_originals);
  call.queue().scan(of_originals, call.context());
  return of_codes.results;
}

void SegmentSearch::rank(runtime::Call& call, compute::ScanArgs scan) const {
  verify_rows(segment_, call.cancellation(), scan);
  scan.queries = targets_for(call, *segment_.table, scan.queries);
  if (plan_.method == Method::kWalk) {
    call.queue().walk(walk_for(scan), call.context());
  } else {
    call.queue().scan(scan, call.context());
  }
}

Neighbors SegmentSearch::rank_for_host(std::size_t first, std::size_t count, std::size_t k) {
  const runtime::Call::Step step(call_);
  NeighborsOutput output(call_, Location{}, count, k, nullptr);
  compute::ScanArgs scan = prepare(call_, first, count);
  scan.results = output.part(0, count);
  enqueue(call_, scan);
  return output.close({});
}

Shortlist SegmentSearch::shortlist(std::size_t first, std::size_t count, std::size_t finalists) {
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
  of_codes.reason = plan_.reason;
  return {.candidates = candidates.close(std::move(of_codes)), .finalists = best.close({})};
}

void SegmentSearch::start() {
  const std::size_t step = step_size(k_, output_);
  if (count_ > step && !query_.own_rows) {
    check_queries(call_, segment_.format, input_);
  }
  NeighborsOutput& output = results_.emplace(call_, output_, count_, k_, query_.options.out);
  runtime::Pipeline::Done done;
  if (query_.options.progress) {
    done = [this](std::size_t end) { query_.options.progress("search", end, count_); };
  }
  // Overlapping steps takes a second lane, but a Searcher must use only its own workspace.
  pipeline_.emplace(call_, output_.is_host() && query_.lane == nullptr, std::move(done))
      .run(count_, step, [&](runtime::Call& call, std::size_t first, std::size_t count) {
        compute::ScanArgs scan = prepare(call, first, count);
        scan.results = output.part(call, first, count);
        enqueue(call, scan);
      });
}

Neighbors SegmentSearch::finish() {
  pipeline_.value().finish();
  pipeline_.reset();
  return results_.value().close(plan());
}

Neighbors SegmentSearch::run() {
  constexpr double kLargeScan = 0x1p32;
  const double terms = static_cast<double>(count_) * segment_.rows * segment_.format.public_dim();
  const bool is_measured = terms >= kLargeScan && count_ >= kEfficientBatch && output_.is_host() &&
                           plan_.method == Method::kScan && !eligibility_ &&
                           !segment_.format.is_coded();
  const Stopwatch watch;
  start();
  Neighbors found = finish();
  if (is_measured) {
    runtime::note_scan(call_.device(), segment_.format.storage, terms, watch.seconds());
  }
  return found;
}

}  // namespace nearfield::index
