#include "index/search/reranked_search.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>
#include <utility>

#include "base/errors.h"
#include "base/parallel.h"
#include "index/search/search.h"

namespace nearfield::index {

RerankedSearch::RerankedSearch(const CorpusImpl& corpus, const Placement::Attempt& attempt,
                               const Query& query, std::size_t k, SegmentSearch* on_one_device,
                               Cancellation& cancellation)
    : corpus_(corpus),
      attempt_(attempt),
      query_(query),
      k_(k),
      on_one_device_(on_one_device),
      cancellation_(cancellation),
      all_rows_(0, corpus.rows),
      plan_{.device = corpus.placement.device_name(),
            .exact = false,
            .reason = "there are no queries"} {}

const QuerySplitter& RerankedSearch::splitter() {
  return splitter_ ? *splitter_ : splitter_.emplace(corpus_, query_, cancellation_);
}

Shortlist RerankedSearch::shortlist(QueryNumbers numbers, const Oversampling& round) {
  const MatrixView vectors = splitter().vectors(attempt_.shards, numbers);
  QuerySplitter::Part part(splitter(), vectors, numbers, all_rows_);
  part.options.threshold.reset();  // It applies to the originals' scores, in the Merger.
  part.query.is_shortlist = true;
  Shortlist found{.candidates = search_shards(corpus_, attempt_, part.query, round.candidates(),
                                              cancellation_)};
  const SearchOptions listed{.allow = RowFilter::per_query(found.candidates.rows.view())};
  found.finalists = search(*corpus_.originals,
                           {.options = listed, .input = &vectors, .may_route = query_.may_route},
                           round.finalists(), cancellation_);
  return found;
}

void RerankedSearch::settle(QueryNumbers numbers, const Oversampling& round, const Shortlist& found,
                            Step& step) {
  constexpr std::size_t kQueriesPerTask = 128;
  std::vector<std::uint8_t> is_settled(numbers.size());
  parallel_for(ceil_div(numbers.size(), kQueriesPerTask), thread_count(), cancellation_,
               [&](std::size_t task, std::size_t /*worker*/) {
                 const std::size_t end = std::min(numbers.size(), (task + 1) * kQueriesPerTask);
                 for (std::size_t i = task * kQueriesPerTask; i < end; ++i) {
                   if (round.suffices(found, i)) {
                     is_settled[i] = 1;
                     step.results.add(numbers[i] - step.first, found.finalists, i, all_rows_);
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
  const std::size_t k = std::min<std::size_t>(k_, corpus_.rows);
  const MatrixView vectors = splitter().vectors(attempt_.shards, step.unsettled);
  QuerySplitter::Part part(splitter(), vectors, step.unsettled, all_rows_);
  part.options.method.reset();  // The originals have no graph to walk.
  const Neighbors exact = search(*corpus_.originals, part.query, k, cancellation_);
  for (std::size_t i = 0; i < step.unsettled.size(); ++i) {
    step.results.add(step.unsettled[i] - step.first, exact, i, all_rows_);
  }
}

void RerankedSearch::rank(std::size_t first, std::size_t count, const compute::Results& results) {
  const compute::RowFormat& format = corpus_.format;
  const std::size_t k = std::clamp<std::size_t>(corpus_.rows, 1, k_);
  Step step{first, Merger(count, k, format.metric, query_.least_merit(format.metric))};
  Oversampling round(corpus_, query_.options, k);

  const std::vector<std::size_t> numbers = consecutive_queries(first, count);
  const Shortlist found = on_one_device_ != nullptr
                              ? on_one_device_->shortlist(first, count, round.finalists())
                              : shortlist(numbers, round);
  const std::span<const std::int32_t> status = on_one_device_ != nullptr
                                                   ? found.finalists.status.span()
                                                   : splitter().status().subspan(first, count);
  plan_ = found.candidates.plan;
  plan_.reason = with_reranking(plan_.reason, round.candidates());
  settle(numbers, round, found, step);
  widened_ += step.unsettled.size();

  while (!step.unsettled.empty() && round.widen()) {
    const std::vector<std::size_t> pending = std::exchange(step.unsettled, {});
    const std::size_t most = merge_step_size(format, round.candidates());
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
  const compute::RowFormat& format = corpus_.format;
  const std::size_t width = std::max(k_, candidate_count(format, corpus_.rows, query_.options, k_));
  const std::size_t step = on_one_device_ != nullptr ? on_one_device_->host_step_size(width)
                                                     : merge_step_size(format, width);
  if (on_one_device_ == nullptr || query_.count(corpus_.rows) > step) {
    splitter();  // Refuses bad input before any result is written.
  }
  Neighbors found = merge_in_steps(corpus_, query_, k_, step, cancellation_,
                                   std::bind_front(&RerankedSearch::rank, this));
  found.plan = plan_;
  if (widened_ > 0) {
    found.plan.reason += concat(", but those were too few for ", widened_, " of the queries");
  }
  return found;
}

}  // namespace nearfield::index
