#include "index/dispatch.h"

#include "base/parallel.h"
#include "index/access.h"
#include "index/checks.h"
#include "index/divided_search.h"
#include "index/reranked_search.h"
#include "index/row_set.h"
#include "index/search.h"
#include "index/within.h"
#include "runtime/statistics.h"

namespace nearfield::index {
namespace {

using detail::Access;
using detail::CorpusState;
using runtime::Operation;

/// Bytes a second at which host queries are prepared for a GPU and reach it.
constexpr double kQuerySpeed = 5e9;

bool has_device_arrays(const Request& request) {
  const SearchOptions& options = request.options;
  const auto is_on_device = [](const RowFilter& filter) {
    const detail::RowSetState* set = Access::set(filter);
    return set != nullptr ? !set->device().is_cpu() : !Access::view(filter).location.is_host();
  };
  return involves_device(request.location(), options.output, location_of(options.out)) ||
         is_on_device(options.allow) || is_on_device(options.exclude);
}

/// A set that was made while the GPU was out of use is on the CPU, and has to be carried over.
bool has_stray_set(const CorpusState& corpus, const Request& request, const Piece& piece) {
  const auto is_stray = [&](const RowFilter& filter) {
    const detail::RowSetState* set = Access::set(filter);
    return set != nullptr && &set->device() != piece.snapshot->device;
  };
  return corpus.siting().is_managed &&
         (is_stray(request.options.allow) || is_stray(request.options.exclude));
}

bool is_direct(const CorpusState& corpus, const Venue& venue, const Request& request) {
  return is_direct(corpus, venue.pieces, has_device_arrays(request)) &&
         !may_stream(venue, request) && !has_stray_set(corpus, request, venue.pieces.front());
}

runtime::Route route(const Piece& on_gpu, const Piece& on_host, const Request& request,
                     std::size_t k) {
  const SearchOptions& options = request.options;
  const detail::Snapshot& snapshot = *on_gpu.snapshot;
  const std::size_t queries = request.count(snapshot.rows());
  const auto real = [](std::size_t count) { return static_cast<double>(count); };
  const double rows = snapshot.rows();
  const double dim = snapshot.format().dim;
  const double share =
      Eligibility::rough_share(options.allow, options.exclude, snapshot.rows(), queries) *
      (request.subset != nullptr ? real(request.subset->size()) / rows : 1.0);
  const bool may_walk = snapshot.hnsw && !options.exact && options.method != Method::kScan;
  const std::size_t ef = may_walk ? options.ef.value_or(snapshot.hnsw->ef_search) : 0;
  const std::size_t lag =
      may_walk ? snapshot.graph.shape.rows - on_host.snapshot->graph.shape.rows : 0;
  const runtime::CallKind kind = runtime::kind_of(
      {rows, dim, real(snapshot.format().row_bytes()), real(queries), real(k), real(ef),
       real(may_walk ? snapshot.graph.shape.m : 0), real(lag), share,
       real(Access::view(options.allow).cols), real(Access::view(options.exclude).cols),
       real(options.method == Method::kWalk ? 1 : 0), real(thread_count())});
  return {*snapshot.device, kind, rows * dim * real(queries), [&](const compute::Device& device) {
            const double carrying =
                device.is_cpu() ? 0 : real(queries) * dim * sizeof(float) / kQuerySpeed;
            return carrying + predict_search(device.is_cpu() ? *on_host.snapshot : snapshot,
                                             options, queries, k, share);
          }};
}

/// The piece of `originals` that has them all on the device of `codes`, or null.
const detail::Snapshot* find_beside(const Arrangement& originals, const Piece& codes) {
  for (const Pieces pieces : {Pieces(originals.pieces), Pieces(originals.mirror)}) {
    if (pieces.size() == 1 && pieces.front().snapshot->device == codes.snapshot->device) {
      return pieces.front().snapshot.get();
    }
  }
  return nullptr;
}

/// Returns `use(search)` for the search of the venue's stored rows that suits their place.
template <class Use>
auto with_search(const CorpusState& corpus, const Venue& venue, const Request& request,
                 std::size_t k, Cancellation& cancellation, const Use& use) {
  if (is_direct(corpus, venue, request)) {
    Search search(venue.pieces.front(), request, k, cancellation);
    return use(search);
  }
  DividedSearch search(corpus, venue, request, k, cancellation);
  return use(search);
}

Neighbors search_with_originals(const CorpusState& corpus, const Venue& venue, Request request,
                                std::size_t k, Cancellation& cancellation) {
  CorpusState::ArrangementPtr originals;
  if (is_direct(corpus, venue, request)) {
    originals = corpus.originals()->arrangement_for_use(cancellation);
    request.originals = find_beside(*originals, venue.pieces.front());
  }
  if (request.originals == nullptr) {
    return RerankedSearch(corpus, venue, request, k, nullptr, cancellation).run();
  }
  Search search(venue.pieces.front(), request, k, cancellation);
  return Oversampling(corpus, request.options, k).is_checked()
             ? RerankedSearch(corpus, venue, request, k, &search, cancellation).run()
             : search.run();
}

/// Returns `work(venue)` for the place that suits the request, and adds that to the plan.
template <class Work>
auto dispatch(const CorpusState& corpus, const Request& request, std::size_t k,
              Cancellation& cancellation, const Work& work) {
  const auto choose = [&](const Piece& on_gpu, const Piece& on_host) {
    return route(on_gpu, on_host, request, k);
  };
  Wish wish;
  if (corpus.siting().is_managed && request.may_route && request.lane == nullptr &&
      !has_device_arrays(request)) {
    wish.route = choose;
  }
  return serve(corpus, wish, cancellation, [&](const Venue& venue) {
    auto found = work(venue);
    found.plan.reason
        .append(venue.pieces.size() > 1 ? "; in parts because " : "; on this device because ")
        .append(venue.reason);
    return found;
  });
}

}  // namespace

Neighbors search(const CorpusState& corpus, const Request& request, std::size_t k) {
  const std::size_t count = request.count(corpus.rows());
  Cancellation cancellation(request.options.timeout, request.options.interrupt);
  const Operation operation(request.own_rows ? Operation::kNeighbors : Operation::kSearch, count,
                            cancellation.start());
  check_k(k, count);
  if (const std::optional<Quantized> settings = corpus.quantized();
      settings && request.options.exact) {
    check_options(corpus.hnsw().has_value(), request.options);
    if (settings->originals == Originals::kNone) {
      refuse("an exact search needs the originals, but this storage keeps none");
    }
    return search_within_call(corpus.truest(), request, k, cancellation);
  }
  return search_within_call(corpus, request, k, cancellation);
}

Neighbors search_within_call(const CorpusState& corpus, const Request& request, std::size_t k,
                             Cancellation& cancellation) {
  return dispatch(corpus, request, k, cancellation, [&](const Venue& venue) {
    return corpus.originals() != nullptr
               ? search_with_originals(corpus, venue, request, k, cancellation)
               : search_stored(corpus, venue, request, k, cancellation);
  });
}

Neighbors search_stored(const CorpusState& corpus, const Venue& venue, const Request& request,
                        std::size_t k, Cancellation& cancellation) {
  return with_search(corpus, venue, request, k, cancellation,
                     [](auto& search) { return search.run(); });
}

Matches within(const CorpusState& corpus, const MatrixView& queries, float threshold,
               const SearchOptions& options) {
  const Operation operation(Operation::kWithin, queries.rows);
  if (options.threshold || options.out != nullptr) {
    refuse("within takes its threshold as an argument, and cannot write to out");
  }
  Cancellation cancellation(options.timeout, options.interrupt);
  SearchOptions bounded = options;
  bounded.threshold = threshold;
  bounded.exact = true;
  const auto collect = [&](auto& search) {
    const Ranking ranking{
        .call = search.call(),
        .output = search.output_location(),
        .step_size = [&](std::size_t k) { return search.host_step_size(k); },
        .rank = [&](std::size_t first, std::size_t count,
                    std::size_t k) { return search.rank_for_host(first, count, k); }};
    Matches matches = collect_matches(ranking, queries.rows, corpus.rows(), options.progress);
    matches.plan = search.plan();
    return matches;
  };
  const CorpusState& truest = corpus.truest();
  const Request request{.options = bounded, .queries = &queries};
  return dispatch(truest, request, kFirstK, cancellation, [&](const Venue& venue) {
    return with_search(truest, venue, request, kFirstK, cancellation, collect);
  });
}

}  // namespace nearfield::index
