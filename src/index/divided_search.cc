#include "index/divided_search.h"

#include <algorithm>
#include <deque>
#include <optional>
#include <string>

#include "index/compression.h"
#include "index/dispatch.h"
#include "index/queries.h"
#include "index/search.h"
#include "runtime/statistics.h"

namespace nearfield::index {

/// The search of one piece for some of the queries.
class DividedSearch::Part {
 public:
  Part(const DividedSearch& whole, const Piece& piece, const MatrixView& queries, std::size_t first,
       std::size_t k)
      : piece_(piece),
        k_(std::clamp<std::size_t>(piece.rows.size(), 1, k)),
        allowed_(whole.host_.allowed(piece.rows, first, queries.rows)),
        excluded_(whole.host_.excluded(piece.rows, first, queries.rows)),
        options_{.allow = allowed_.filter(),
                 .exclude = excluded_.filter(),
                 .threshold = whole.corpus_.originals() == nullptr
                                  ? whole.request_.options.threshold
                                  : std::nullopt,
                 .ef = whole.request_.options.ef,
                 .exact = whole.request_.options.exact,
                 .method = whole.request_.options.method},
        request_{.options = options_,
                 .queries = &queries,
                 .config = whole.request_.config,
                 .subset = whole.host_.subset()} {}

  [[nodiscard]] bool is_on_host() const noexcept {
    return piece_.snapshot->device->location().is_host();
  }

  void start(Cancellation& cancellation) {
    search_.emplace(piece_, request_, k_, cancellation).start();
  }

  Plan finish(Merger& merger) {
    const Neighbors found = search_.value().finish();
    search_.reset();
    merger.add(found, piece_.rows);
    return found.plan;
  }

 private:
  const Piece& piece_;
  std::size_t k_;
  LocalLists allowed_;
  LocalLists excluded_;
  SearchOptions options_;
  Request request_;
  std::optional<Search> search_;
};

DividedSearch::DividedSearch(const detail::CorpusState& corpus, const Venue& venue,
                             const Request& request, Cancellation& cancellation)
    : corpus_(corpus),
      venue_(venue),
      request_(request),
      cancellation_(cancellation),
      host_(corpus, request, cancellation),
      front_(corpus.siting().front(location_of(request.options.out).value_or(request.location()))),
      output_(index::output_location(front_, request.options.output, request.location(),
                                     location_of(request.options.out))),
      call_(delivering_call(front_, output_, request.stream(), cancellation)) {}

// Streamed rows cross the bus once for each step, so a step has enough queries to hide that.
std::size_t DividedSearch::host_step_size(std::size_t k) const {
  constexpr std::size_t kMostQueries = 16'384;
  std::size_t bytes = 4 * runtime::kStepBytes;
  if (venue_.streaming_gpu != nullptr) {
    bytes =
        std::clamp(venue_.streaming_gpu->allocator().available() / 8, std::size_t{1} << 20, bytes);
  }
  if (corpus_.originals() != nullptr) {
    k = std::max(k, candidate_count(corpus_.format(), corpus_.rows(), request_.options, k));
  }
  const std::size_t each =
      encoded_bytes(corpus_.format()) + k * (sizeof(std::int64_t) + sizeof(float));
  return std::clamp<std::size_t>(bytes / each, 1, kMostQueries);
}

void DividedSearch::rank(std::size_t first, std::size_t count, const compute::Results& results) {
  const MatrixView queries = host_.queries(venue_.pieces, first, count);
  const std::size_t k = std::clamp<std::size_t>(corpus_.rows(), 1, results.width);
  Merger merger(count, k, corpus_.format().metric);
  std::optional<Streaming> pass;
  std::optional<runtime::Route> route;
  if (may_stream(venue_, request_) && !host_.has_allow_lists()) {
    pass.emplace(Streaming{*venue_.streaming_gpu, venue_.pieces, host_, queries, first, k,
                           least_merit(corpus_.format(), request_.options)});
    if (pass->is_possible() && route.emplace(pass->route()).is_to_gpu()) {
      pass->pin(cancellation_);
    }
  }
  const Stopwatch watch;
  if (pass && route && route->is_to_gpu()) {
    stream(*pass, route->reason(), merger);
  } else if (corpus_.originals() != nullptr) {
    rank_by_originals(queries, first, k, merger);
  } else {
    rank_in_place(queries, first, k, merger);
  }
  if (route) {
    route->took(watch.seconds());
  }
  merger.write(results, host_.status().subspan(first, count));
}

void DividedSearch::stream(const Streaming& pass, const std::string& reason, Merger& merger) {
  pass.run(merger, cancellation_);
  ++runtime::routing_counts(pass.gpu).streamed;
  runtime::Health(pass.gpu).succeeded();
  runtime::Operation::runs_on(pass.gpu);
  plans_ = {{.device = pass.gpu.id(), .reason = "rows are streamed from the host, as " + reason}};
}

void DividedSearch::rank_in_place(const MatrixView& queries, std::size_t first, std::size_t k,
                                  Merger& merger) {
  std::deque<Part> parts;
  for (const Piece& piece : venue_.pieces) {
    parts.emplace_back(*this, piece, queries, first, k);
  }
  for (const bool on_host : {false, true}) {
    for (Part& part : parts) {
      if (part.is_on_host() == on_host) {
        part.start(cancellation_);
      }
    }
  }
  plans_.clear();
  for (Part& part : parts) {
    plans_.push_back(part.finish(merger));
    has_walked_ = has_walked_ || plans_.back().method == Method::kWalk;
  }
}

void DividedSearch::rank_by_originals(const MatrixView& queries, std::size_t first, std::size_t k,
                                      Merger& merger) {
  const std::size_t width = candidate_count(corpus_.format(), corpus_.rows(), request_.options, k);
  Merger of_codes(queries.rows, width, corpus_.format().metric);
  rank_in_place(queries, first, width, of_codes);
  plans_.back().reason = with_reranking(plans_.back().reason, width);

  const std::vector<std::int64_t> candidates = of_codes.rows();
  const SearchOptions options{
      .allow = RowFilter::per_query(MatrixView::of(candidates.data(), queries.rows, width)),
      .threshold = request_.options.threshold};
  merger.add(
      search_within_call(corpus_.truest(),
                         {.options = options, .queries = &queries, .may_route = request_.may_route},
                         k, cancellation_),
      RowMap(0, corpus_.rows()));
}

Plan DividedSearch::plan() const {
  if (plans_.empty()) {
    return {.device = corpus_.device_name(), .reason = "there are no queries"};
  }
  Plan whole = plans_.front();
  for (auto plan = plans_.begin() + 1; plan != plans_.end(); ++plan) {
    whole.device += "," + plan->device;
    if (plan->reason != std::prev(plan)->reason) {
      whole.reason += "; for the next part, " + plan->reason;
    }
    whole.method = plan->method == whole.method ? whole.method : Method::kScan;
  }
  whole.method = has_walked_ ? Method::kWalk : whole.method;
  whole.exact = !has_walked_ && !corpus_.format().is_coded();
  return whole;
}

Neighbors DividedSearch::rank_for_host(std::size_t first, std::size_t count, std::size_t k) {
  runtime::Call host(runtime::cpu_device(), std::nullopt, cancellation_);
  NeighborsOutput output(host, Location{}, count, k, nullptr);
  rank(first, count, output.part(0, count));
  return output.close({});
}

Neighbors DividedSearch::run(std::size_t k) {
  const std::size_t total = host_.count();
  NeighborsOutput output(call_, output_, total, k, request_.options.out);
  for (std::size_t first = 0; first < total;) {
    cancellation_.check();
    const std::size_t count = std::min(host_step_size(k), total - first);
    output.write(first, count,
                 [&](const compute::Results& results) { rank(first, count, results); });
    first += count;
    if (request_.options.progress) {
      request_.options.progress("search", first, total);
    }
  }
  return output.close(plan());
}

}  // namespace nearfield::index
