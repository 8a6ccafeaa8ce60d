#include "index/search/search.h"

#include "index/arrays/checks.h"
#include "index/filter/row_set.h"
#include "index/search/reranked_search.h"
#include "index/search/segment_search.h"
#include "index/search/sharded_search.h"
#include "index/search/within.h"
#include "runtime/statistics.h"

namespace nearfield::index {
namespace {

using detail::Access;
using runtime::Operation;
using Attempt = Placement::Attempt;

bool involves_gpu(const Query& query) {
  const auto is_on_gpu = [](const RowFilter& filter) {
    const detail::RowSetImpl* set = Access::set(filter);
    return set != nullptr ? !set->device().is_cpu() : !Access::view(filter).location.is_host();
  };
  return query.destination().involves_gpu() || is_on_gpu(query.options.allow) ||
         is_on_gpu(query.options.exclude);
}

/// Whether the attempt's first segment can answer the query alone, with its arrays as they are.
bool is_direct(const CorpusImpl& corpus, const Attempt& attempt, const Query& query) {
  // A RowSet that was made while the GPU was disabled is on the CPU, and has to be carried over.
  const auto is_elsewhere = [&](const RowFilter& filter) {
    const detail::RowSetImpl* set = Access::set(filter);
    return corpus.devices.is_auto_gpu && set != nullptr &&
           &set->device() != attempt.shards.front().segment->device;
  };
  return attempt.is_direct(involves_gpu(query)) &&
         (attempt.streaming_gpu == nullptr || !may_stream(corpus, query)) &&
         !is_elsewhere(query.options.allow) && !is_elsewhere(query.options.exclude);
}

/// Returns `use(search)` for a SegmentSearch if one suffices, and else for a ShardedSearch.
template <class Use>
auto with_search(const CorpusImpl& corpus, const Attempt& attempt, const Query& query,
                 std::size_t k, Cancellation& cancellation, const Use& use) {
  if (is_direct(corpus, attempt, query)) {
    SegmentSearch search(attempt.shards.front(), query, k, cancellation);
    return use(search);
  }
  ShardedSearch search(corpus, attempt, query, k, cancellation);
  return use(search);
}

/// The segment that has all of the version's rows on `device`, or null.
const Segment* find_on(const Version& version, const compute::Device* device) {
  for (const Shards shards : {Shards(version.shards), Shards(version.mirror)}) {
    if (shards.size() == 1 && shards.front().segment->device == device) {
      return shards.front().segment.get();
    }
  }
  return nullptr;
}

Neighbors search_and_rerank(const CorpusImpl& corpus, const Attempt& attempt, Query query,
                            std::size_t k, Cancellation& cancellation) {
  VersionPtr originals;
  if (is_direct(corpus, attempt, query)) {
    originals =
        corpus.originals->placement.version_for_use(cancellation, Placement::Verifying::kByCaller);
    query.originals = find_on(*originals, attempt.shards.front().segment->device);
  }
  if (query.originals == nullptr) {
    return RerankedSearch(corpus, attempt, query, k, nullptr, cancellation).run();
  }
  SegmentSearch search(attempt.shards.front(), query, k, cancellation);
  return Oversampling(corpus, query.options, k).is_checked()
             ? RerankedSearch(corpus, attempt, query, k, &search, cancellation).run()
             : search.run();
}

/// Returns `work(attempt)` on the shards that suit the query, and adds why those to the plan.
template <class Work>
auto place(const CorpusImpl& corpus, const Query& query, std::size_t k, Cancellation& cancellation,
           const Work& work) {
  Placement::Options placing{.verifying = Placement::Verifying::kByCaller};  // By SegmentSearch.
  if (corpus.devices.is_auto_gpu && query.may_route && query.lane == nullptr &&
      !involves_gpu(query)) {
    placing.route = [&](const Segment& on_gpu, const Segment& on_host) {
      return route_search(on_gpu, on_host, query, k);
    };
  }
  return corpus.placement.run(placing, cancellation, [&](const Attempt& attempt) {
    auto found = work(attempt);
    found.plan.reason
        .append(attempt.shards.size() > 1 ? "; in parts because " : "; on this device because ")
        .append(attempt.reason);
    return found;
  });
}

}  // namespace

Neighbors search(const CorpusImpl& corpus, const Query& query, std::size_t k) {
  const std::size_t count = query.count(corpus.rows);
  Cancellation cancellation(query.options.timeout, query.options.interrupt);
  const Operation operation(query.own_rows ? Operation::kNeighbors : Operation::kSearch, count,
                            cancellation.start());
  check_k(k, count);
  const bool wants_all = corpus.originals && query.options.recall == 1.0 && !query.options.method;
  if (wants_all) {
    return search(corpus.most_exact(), query, k, cancellation);
  }
  if (corpus.quantized && query.options.exact) {
    check_options(corpus.hnsw.has_value(), query.options);
    if (corpus.quantized->originals == Originals::kNone) {
      refuse("an exact search needs the originals, but this storage keeps none");
    }
    return search(corpus.most_exact(), query, k, cancellation);
  }
  return search(corpus, query, k, cancellation);
}

Neighbors search(const CorpusImpl& corpus, const Query& query, std::size_t k,
                 Cancellation& cancellation) {
  return place(corpus, query, k, cancellation, [&](const Attempt& attempt) {
    return corpus.originals ? search_and_rerank(corpus, attempt, query, k, cancellation)
                            : search_shards(corpus, attempt, query, k, cancellation);
  });
}

Neighbors search_shards(const CorpusImpl& corpus, const Attempt& attempt, const Query& query,
                        std::size_t k, Cancellation& cancellation) {
  return with_search(corpus, attempt, query, k, cancellation,
                     [](auto& search) { return search.run(); });
}

Matches within(const CorpusImpl& corpus, const MatrixView& queries, float threshold,
               const SearchOptions& options) {
  if (options.threshold || options.out != nullptr) {
    refuse("within takes its threshold as an argument, and cannot write to out");
  }
  Cancellation cancellation(options.timeout, options.interrupt);
  SearchOptions bounded = options;
  bounded.threshold = threshold;
  bounded.exact = true;
  const Query query{.options = bounded, .input = &queries};
  return place(corpus, query, kFirstK, cancellation, [&](const Attempt& attempt) {
    return with_search(corpus, attempt, query, kFirstK, cancellation, [&](HostRanker& ranker) {
      return collect_matches(corpus, query, ranker, cancellation);
    });
  });
}

}  // namespace nearfield::index
