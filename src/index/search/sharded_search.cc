#include "index/search/sharded_search.h"

#include <algorithm>
#include <deque>
#include <functional>
#include <optional>
#include <string>

#include "index/search/segment_search.h"
#include "index/search/streaming.h"
#include "runtime/statistics.h"

namespace nearfield::index {

bool may_stream(const CorpusImpl& corpus, const Query& query) noexcept {
  return query.may_route && !corpus.hnsw && !corpus.format.is_coded();
}

ShardedSearch::ShardedSearch(const CorpusImpl& corpus, const Placement::Attempt& attempt,
                             const Query& query, std::size_t k, Cancellation& cancellation)
    : corpus_(corpus),
      attempt_(attempt),
      query_(query),
      k_(k),
      cancellation_(cancellation),
      splitter_(corpus, query, cancellation) {}

// Streamed rows cross the bus once for each step, so a step has enough queries to hide that.
std::size_t ShardedSearch::host_step_size(std::size_t k) const {
  std::size_t bytes = kMergeStepBytes;
  if (compute::Device* gpu = attempt_.streaming_gpu) {
    bytes = std::clamp(gpu->allocator().available() / 8, std::size_t{1} << 20, bytes);
  }
  return merge_step_size(corpus_.format, k, bytes);
}

void ShardedSearch::rank(std::size_t first, std::size_t count, const compute::Results& results) {
  const std::vector<std::size_t> numbers = consecutive_queries(first, count);
  const MatrixView vectors = splitter_.vectors(attempt_.shards, numbers);
  const std::size_t k = std::clamp<std::size_t>(corpus_.rows, 1, results.width);
  Merger merger(count, k, corpus_.format.metric);
  std::optional<Streaming> pass;
  std::optional<runtime::Route> route;
  if (attempt_.streaming_gpu != nullptr && may_stream(corpus_, query_) &&
      !splitter_.has_allow_lists()) {
    pass.emplace(
        Streaming{*attempt_.streaming_gpu, attempt_.shards, splitter_, vectors, numbers, k});
    if (pass->is_possible() && route.emplace(pass->route()).is_to_gpu()) {
      pass->pin(cancellation_);
    }
  }
  const Stopwatch watch;
  if (pass && route && route->is_to_gpu()) {
    pass->run(merger, cancellation_);
    ++runtime::routing_counts(pass->gpu).streamed;
    runtime::Health(pass->gpu).succeeded();
    runtime::Operation::runs_on(pass->gpu);
    plans_ = {{.device = pass->gpu.id(),
               .reason = "rows are streamed from the host, as " + route->reason()}};
  } else {
    search_in_place(vectors, numbers, k, merger);
  }
  if (route) {
    route->took(watch.seconds());
  }
  merger.write(results, splitter_.status().subspan(first, count));
}

void ShardedSearch::search_in_place(const MatrixView& vectors, QueryNumbers numbers, std::size_t k,
                                    Merger& merger) {
  const Shards shards = attempt_.shards;
  std::deque<QuerySplitter::Part> parts;
  for (const Shard& shard : shards) {
    parts.emplace_back(splitter_, vectors, numbers, shard.rows);
  }
  // GPUs start first, since they work on their own while this thread searches the host's shards.
  std::vector<std::optional<SegmentSearch>> searches(shards.size());
  for (const bool on_host : {false, true}) {
    for (std::size_t i = 0; i < shards.size(); ++i) {
      if (shards[i].segment->device->location().is_host() == on_host) {
        const std::size_t own_k = std::clamp<std::size_t>(shards[i].rows.size(), 1, k);
        searches[i].emplace(shards[i], parts[i].query, own_k, cancellation_).start();
      }
    }
  }
  plans_.clear();
  for (std::size_t i = 0; i < shards.size(); ++i) {
    const Neighbors found = searches[i]->finish();
    searches[i].reset();
    merger.add(found, shards[i].rows);
    plans_.push_back(found.plan);
    has_walked_ = has_walked_ || found.plan.method == Method::kWalk;
  }
}

Plan ShardedSearch::plan() const {
  if (plans_.empty()) {
    return {.device = corpus_.placement.device_name(), .reason = "there are no queries"};
  }
  Plan whole = plans_.front();
  for (auto plan = plans_.begin() + 1; plan != plans_.end(); ++plan) {
    whole.device += "," + plan->device;
    if (plan->reason != std::prev(plan)->reason) {
      whole.reason += "; for the next shard, " + plan->reason;
    }
    whole.method = plan->method == whole.method ? whole.method : Method::kScan;
  }
  whole.method = has_walked_ ? Method::kWalk : whole.method;
  whole.exact = !has_walked_ && !corpus_.format.is_quantized();
  return whole;
}

Neighbors ShardedSearch::rank_for_host(std::size_t first, std::size_t count, std::size_t k) {
  runtime::Call host(runtime::cpu_device(), std::nullopt, cancellation_);
  NeighborsOutput output(host, Location{}, count, k, nullptr);
  rank(first, count, output.part(0, count));
  return output.close({});
}

Neighbors ShardedSearch::run() {
  Neighbors found = merge_in_steps(corpus_, query_, k_, host_step_size(k_), cancellation_,
                                   std::bind_front(&ShardedSearch::rank, this));
  found.plan = plan();
  return found;
}

}  // namespace nearfield::index
