#include "index/search/planner.h"

#include <algorithm>
#include <cmath>

#include "base/errors.h"
#include "base/parallel.h"
#include "index/filter/eligibility.h"

namespace nearfield::index {
namespace {

using detail::Access;

/// The overhead of ranking a row in a scan, and of visiting one in a walk, as bytes of reading.
constexpr double kRankingBytes = 32;
constexpr double kHopBytes = 256;

/// A walk's visit budget is at least this many times its expected length. Past that, it is scanned.
constexpr double kPatience = 3;

/// Bytes a second at which host queries are encoded and uploaded to a GPU.
constexpr double kQuerySpeed = 5e9;

/// The seconds that each method is likely to take for one call.
class Costs {
 public:
  Costs(const compute::Device& device, const Segment& segment, std::size_t queries)
      : speeds_(device.speeds()),
        format_(segment.format),
        rows_(segment.rows),
        queries_(static_cast<double>(std::max<std::size_t>(queries, 1))) {}

  [[nodiscard]] double scan() const { return pass(rows_); }

  /// Scoring only the eligible rows: the same ones for all queries, or each query's own.
  [[nodiscard]] double score(double selectivity, bool per_query) const {
    const double eligible = selectivity * rows_;
    const bool shares_rows = !per_query && speeds_.product_skips_masked_rows;
    const double skipping = per_query ? 0 : rows_ / speeds_.masked_rows;
    return shares_rows ? pass(eligible) : queries_ * (read(eligible) + skipping);
  }

  [[nodiscard]] double walk_delay() const { return speeds_.walk_delay; }

  /// One visit to a row by every query's walk.
  [[nodiscard]] double hop() const {
    const double bytes = static_cast<double>(format_.row_bytes()) + kHopBytes;
    return std::max(1.0, queries_ / speeds_.walks) * bytes / speeds_.walk_bytes;
  }

 private:
  [[nodiscard]] double read(double rows) const {
    return rows * (static_cast<double>(format_.row_bytes()) + kRankingBytes) / speeds_.read_bytes;
  }
  [[nodiscard]] double pass(double rows) const {
    const double terms = queries_ * rows * format_.dim;
    return std::max(read(rows), terms / speeds_.product_terms_for(format_.storage));
  }

  compute::Speeds speeds_;
  compute::RowFormat format_;
  double rows_;
  double queries_;
};

/// The rows that a walk is likely to score. To fill its beam it must cross ineligible ones too.
double walk_length(const Segment& segment, std::uint32_t ef, double selectivity) {
  constexpr double kWayIn = 10;  // The further steps that it takes to get near the query.
  const compute::GraphShape& graph = segment.graph.shape;
  const double steps = ef / std::max(selectivity, 1e-9) + kWayIn;
  return std::min<double>(graph.rows, steps * graph.m) + selectivity * (segment.rows - graph.rows);
}

QueryPlan exact_plan(const SearchOptions& options, const char* reason) {
  if (Access::is_per_query(options.allow)) {
    return {.method = Method::kScore, .reason = "each query has its own list of allowed rows"};
  }
  return {.method = Method::kScan, .reason = reason};
}

QueryPlan cheapest(const Segment& segment, const SearchOptions& options, std::size_t queries,
                   std::uint32_t ef, double selectivity) {
  const Costs costs(*segment.device, segment, queries);
  const bool per_query = Access::is_per_query(options.allow);
  const double score = costs.score(selectivity, per_query);
  const bool scores = per_query || (selectivity < 1 && score < costs.scan());
  const double exact_hops = ((scores ? score : costs.scan()) - costs.walk_delay()) / costs.hop();
  const double hops = walk_length(segment, ef, selectivity);
  // A walk queues the ineligible rows that it crosses. Ask for twice the expected room, since a
  // query whose queue overflows falls back to a scan of its own.
  const double detours = std::min<double>(2 * ef * (1 - selectivity) / std::max(selectivity, 1e-9),
                                          segment.graph.shape.rows);
  if (exact_hops <= hops || detours > segment.device->speeds().most_detours) {
    return scores ? QueryPlan{Method::kScore, "scoring the eligible rows costs less than a walk"}
                  : QueryPlan{Method::kScan, "a scan costs less than a walk"};
  }
  const double budget = std::min<double>(std::max(exact_hops, kPatience * hops), segment.rows);
  return {
      .method = Method::kWalk,
      .reason = "a walk costs least (a query that exceeds its visit budget falls back to a scan)",
      .ef = ef,
      .budget = static_cast<std::uint32_t>(budget),
      .selectivity = selectivity};
}

/// The seconds that the planned search should take, without a call's fixed costs.
double predict_search(const Segment& segment, const SearchOptions& options, std::size_t queries,
                      std::size_t k, double selectivity) {
  const QueryPlan plan = plan_query(segment, options, queries, k, selectivity);
  const Costs costs(*segment.device, segment, queries);
  switch (plan.method) {
    case Method::kWalk:
      return costs.walk_delay() + walk_length(segment, plan.ef, selectivity) * costs.hop();
    case Method::kScore:
      return costs.score(selectivity, Access::is_per_query(options.allow));
    default:
      return costs.scan();
  }
}

}  // namespace

void check_options(bool has_graph, const SearchOptions& options) {
  if (options.threshold && std::isnan(*options.threshold)) {
    refuse("threshold is NaN, but it must be a number");
  }
  if (options.ef == std::size_t{0}) {
    refuse("ef is 0, but it must be at least 1");
  }
  if (options.method && options.method != Method::kScan && options.method != Method::kWalk) {
    refuse("method is \"", to_string(*options.method), R"(", but it must be "scan" or "walk")");
  }
  if (options.method == Method::kWalk && !has_graph) {
    refuse("method \"walk\" needs a graph, but this corpus has a flat index");
  }
  if (options.method == Method::kWalk && options.exact) {
    refuse("method \"walk\" is approximate, but this search has to be exact");
  }
}

QueryPlan plan_query(const Segment& segment, const SearchOptions& options, std::size_t queries,
                     std::size_t k, double selectivity) {
  if (!segment.hnsw) {
    return exact_plan(options, "the index is flat");
  }
  if (options.exact || options.method == Method::kScan) {
    return exact_plan(options, "the search has to be exact");
  }
  if (segment.graph.shape.rows == 0 && segment.rows > 0) {
    return exact_plan(options, "no row is linked into the graph yet");
  }
  const std::size_t wanted = std::max(options.ef.value_or(segment.hnsw->ef_search), k);
  const auto ef = static_cast<std::uint32_t>(
      std::min<std::size_t>(wanted, std::max<std::uint32_t>(segment.rows, 1)));
  if (ef > segment.device->speeds().widest_walk) {
    return exact_plan(options, "ef or k is more than a walk on this device has room for");
  }
  if (options.method == Method::kWalk) {
    return {Method::kWalk, "a walk was asked for", ef, segment.rows, selectivity};
  }
  return cheapest(segment, options, queries, ef, selectivity);
}

runtime::Route route_search(const Segment& on_gpu, const Segment& on_host, const Query& query,
                            std::size_t k) {
  const SearchOptions& options = query.options;
  const std::size_t queries = query.count(on_gpu.rows);
  const auto real = [](std::size_t count) { return static_cast<double>(count); };
  const double rows = on_gpu.rows;
  const double dim = on_gpu.format.dim;
  const double selectivity =
      Eligibility::rough_selectivity(options.allow, options.exclude, on_gpu.rows, queries) *
      (query.allowed != nullptr ? real(query.allowed->count()) / rows : 1.0);
  const bool may_walk = on_gpu.hnsw && !options.exact && options.method != Method::kScan;
  const std::size_t ef = may_walk ? options.ef.value_or(on_gpu.hnsw->ef_search) : 0;
  const std::size_t lag = may_walk ? on_gpu.graph.shape.rows - on_host.graph.shape.rows : 0;
  const runtime::CallKind kind = runtime::kind_of(
      {rows, dim, real(on_gpu.format.row_bytes()), real(queries), real(k), real(ef),
       real(may_walk ? on_gpu.graph.shape.m : 0), real(lag), selectivity,
       real(Access::view(options.allow).cols), real(Access::view(options.exclude).cols),
       real(options.method == Method::kWalk ? 1 : 0), real(thread_count())});
  return {*on_gpu.device, kind, rows * dim * real(queries), [&](const compute::Device& device) {
            const double upload =
                device.is_cpu() ? 0 : real(queries) * dim * sizeof(float) / kQuerySpeed;
            return upload + predict_search(device.is_cpu() ? on_host : on_gpu, options, queries, k,
                                           selectivity);
          }};
}

double predict_scan(const compute::Device& device, const Segment& segment, std::size_t queries) {
  return Costs(device, segment, queries).scan();
}

}  // namespace nearfield::index
