#include "index/divided_search.h"

#include <algorithm>
#include <deque>
#include <functional>
#include <optional>
#include <string>

#include "index/queries.h"
#include "index/search.h"
#include "runtime/statistics.h"

namespace nearfield::index {

/// The search of one piece for some of the queries.
class DividedSearch::Part {
 public:
  Part(const DividedSearch& whole, const Piece& piece, const MatrixView& queries,
       QueryNumbers numbers, std::size_t k)
      : piece_(piece),
        k_(std::clamp<std::size_t>(piece.rows.size(), 1, k)),
        allowed_(whole.host_.allowed(piece.rows, numbers)),
        excluded_(whole.host_.excluded(piece.rows, numbers)),
        options_{.allow = allowed_.filter(),
                 .exclude = excluded_.filter(),
                 .threshold = whole.request_.options.threshold,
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
                             const Request& request, std::size_t k, Cancellation& cancellation)
    : corpus_(corpus),
      venue_(venue),
      request_(request),
      k_(k),
      cancellation_(cancellation),
      host_(corpus, request, cancellation),
      delivery_(corpus, request, cancellation) {}

// Streamed rows cross the bus once for each step, so a step has enough queries to hide that.
std::size_t DividedSearch::host_step_size(std::size_t k) const {
  std::size_t bytes = HostDelivery::kStepBytes;
  if (venue_.streaming_gpu != nullptr) {
    bytes =
        std::clamp(venue_.streaming_gpu->allocator().available() / 8, std::size_t{1} << 20, bytes);
  }
  return HostDelivery::step_size(corpus_.format(), k, bytes);
}

void DividedSearch::rank(std::size_t first, std::size_t count, const compute::Results& results) {
  const std::vector<std::size_t> numbers = consecutive_queries(first, count);
  const MatrixView queries = host_.queries(venue_.pieces, numbers);
  const std::size_t k = std::clamp<std::size_t>(corpus_.rows(), 1, results.width);
  Merger merger(count, k, corpus_.format().metric);
  std::optional<Streaming> pass;
  std::optional<runtime::Route> route;
  if (may_stream(venue_, request_) && !host_.has_allow_lists()) {
    pass.emplace(Streaming{*venue_.streaming_gpu, venue_.pieces, host_, queries, numbers, k,
                           least_merit(corpus_.format(), request_.options)});
    if (pass->is_possible() && route.emplace(pass->route()).is_to_gpu()) {
      pass->pin(cancellation_);
    }
  }
  const Stopwatch watch;
  if (pass && route && route->is_to_gpu()) {
    stream(*pass, route->reason(), merger);
  } else {
    rank_in_place(queries, numbers, k, merger);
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

void DividedSearch::rank_in_place(const MatrixView& queries, QueryNumbers numbers, std::size_t k,
                                  Merger& merger) {
  std::deque<Part> parts;
  for (const Piece& piece : venue_.pieces) {
    parts.emplace_back(*this, piece, queries, numbers, k);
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

Neighbors DividedSearch::run() {
  Neighbors found =
      delivery_.run(k_, host_step_size(k_), std::bind_front(&DividedSearch::rank, this));
  found.plan = plan();
  return found;
}

}  // namespace nearfield::index
