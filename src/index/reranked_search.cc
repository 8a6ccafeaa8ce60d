#include "index/reranked_search.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>
#include <utility>

#include "base/errors.h"
#include "base/parallel.h"
#include "index/dispatch.h"

namespace nearfield::index {

RerankedSearch::RerankedSearch(const detail::CorpusState& corpus, const Venue& venue,
                               const Request& request, std::size_t k, Search* on_one_device,
                               Cancellation& cancellation)
    : corpus_(corpus),
      venue_(venue),
      request_(request),
      k_(k),
      on_one_device_(on_one_device),
      cancellation_(cancellation),
      plan_{.device = corpus.device_name(), .exact = false, .reason = "there are no queries"} {}

const HostRequest& RerankedSearch::host() {
  return host_ ? *host_ : host_.emplace(corpus_, request_, cancellation_);
}

template <class Searching>
auto RerankedSearch::with_request_for(QueryNumbers numbers, const Searching& search) {
  const MatrixView queries = host().queries(venue_.pieces, numbers);
  const RowMap all(0, corpus_.rows());
  const LocalLists allowed = host().allowed(all, numbers);
  const LocalLists excluded = host().excluded(all, numbers);
  SearchOptions options{.allow = allowed.filter(), .exclude = excluded.filter()};
  return search(options, Request{.options = options,
                                 .queries = &queries,
                                 .config = request_.config,
                                 .subset = host().subset(),
                                 .may_route = request_.may_route});
}

Shortlist RerankedSearch::shortlist(QueryNumbers numbers, const Oversampling& round) {
  return with_request_for(numbers, [&](SearchOptions& options, const Request& request) {
    options.ef = request_.options.ef;
    options.method = request_.options.method;
    Shortlist found{.candidates =
                        search_stored(corpus_, venue_, request, round.candidates(), cancellation_)};
    const SearchOptions listed{.allow = RowFilter::per_query(found.candidates.rows.view())};
    found.finalists = search_within_call(
        corpus_.truest(),
        {.options = listed, .queries = request.queries, .may_route = request.may_route},
        round.finalists(), cancellation_);
    return found;
  });
}

void RerankedSearch::settle(QueryNumbers numbers, const Oversampling& round, const Shortlist& found,
                            Step& step) {
  constexpr std::size_t kQueriesPerTask = 128;
  const RowMap all(0, corpus_.rows());
  std::vector<std::uint8_t> is_settled(numbers.size());
  parallel_for(ceil_div(numbers.size(), kQueriesPerTask), thread_count(), cancellation_,
               [&](std::size_t task, std::size_t /*worker*/) {
                 const std::size_t end = std::min(numbers.size(), (task + 1) * kQueriesPerTask);
                 for (std::size_t i = task * kQueriesPerTask; i < end; ++i) {
                   if (round.suffices(found, i)) {
                     is_settled[i] = 1;
                     step.results.add(numbers[i] - step.first, found.finalists, i, all);
                   }
                 }
               });
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    if (is_settled[i] == 0) {
      step.unsettled.push_back(numbers[i]);
    }
  }
}

void RerankedSearch::scan_originals(Step& step) {
  const std::size_t k = std::min<std::size_t>(k_, corpus_.rows());
  const Neighbors exact =
      with_request_for(step.unsettled, [&](SearchOptions& /*options*/, const Request& request) {
        return search_within_call(corpus_.truest(), request, k, cancellation_);
      });
  const RowMap all(0, corpus_.rows());
  for (std::size_t i = 0; i < step.unsettled.size(); ++i) {
    step.results.add(step.unsettled[i] - step.first, exact, i, all);
  }
}

void RerankedSearch::rank(std::size_t first, std::size_t count, const compute::Results& results) {
  const compute::RowFormat& format = corpus_.format();
  const std::size_t k = std::clamp<std::size_t>(corpus_.rows(), 1, k_);
  Step step{first, Merger(count, k, format.metric, least_merit(format, request_.options))};
  Oversampling round(corpus_, request_.options, k);

  const std::vector<std::size_t> numbers = consecutive_queries(first, count);
  const Shortlist found = on_one_device_ != nullptr
                              ? on_one_device_->shortlist(first, count, round.finalists())
                              : shortlist(numbers, round);
  const std::span<const std::int32_t> status = on_one_device_ != nullptr
                                                   ? found.finalists.status.span()
                                                   : host().status().subspan(first, count);
  plan_ = found.candidates.plan;
  plan_.reason = with_reranking(plan_.reason, round.candidates());
  settle(numbers, round, found, step);
  widened_ += step.unsettled.size();

  while (!step.unsettled.empty() && round.widen()) {
    const std::vector<std::size_t> pending = std::exchange(step.unsettled, {});
    const std::size_t most = HostDelivery::step_size(format, round.candidates());
    for (std::size_t done = 0; done < pending.size(); done += most) {
      const auto some = std::span(pending).subspan(done, std::min(most, pending.size() - done));
      settle(some, round, shortlist(some, round), step);
    }
  }
  if (!step.unsettled.empty()) {
    scan_originals(step);
  }
  step.results.write(results, status);
}

Neighbors RerankedSearch::run() {
  const compute::RowFormat& format = corpus_.format();
  const std::size_t width =
      std::max(k_, candidate_count(format, corpus_.rows(), request_.options, k_));
  const std::size_t step = on_one_device_ != nullptr ? on_one_device_->host_step_size(width)
                                                     : HostDelivery::step_size(format, width);
  if (on_one_device_ == nullptr || request_.count(corpus_.rows()) > step) {
    static_cast<void>(host());  // It refuses bad input before any result is written.
  }
  Neighbors found = HostDelivery(corpus_, request_, cancellation_)
                        .run(k_, step, std::bind_front(&RerankedSearch::rank, this));
  found.plan = plan_;
  if (widened_ > 0) {
    found.plan.reason += concat(", but those were too few for ", widened_, " of the queries");
  }
  return found;
}

}  // namespace nearfield::index
