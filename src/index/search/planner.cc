#include "index/search/planner.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "base/errors.h"
#include "base/parallel.h"
#include "index/filter/eligibility.h"
#include "index/hnsw/recall_curve.h"

namespace nearfield::index {
namespace {

using detail::Access;

/// The overhead of ranking a row in a scan, and of visiting one in a walk, as bytes of reading.
constexpr double kRankingBytes = 32;
constexpr double kHopBytes = 256;

/// How much faster a GEMM multiplies a sketch than the rows.
constexpr double kSketchGain = 1.6;

/// A walk's visit budget is at least this many times its expected length. Past that, it is scanned.
constexpr double kPatience = 3;

/// Without `ef`, `recall` or `ef_search`, a walk aims at this recall, with at least this `ef`.
constexpr double kDefaultRecall = 0.95;
constexpr std::size_t kLeastDefaultEf = 50;

/// The seconds that a device takes to start gathering the rows that pass a mask.
constexpr double kGatherDelay = 40e-6;

/// Bytes a second at which host queries are encoded and uploaded to a GPU.
constexpr double kQuerySpeed = 5e9;

/// The multiply-adds of a GEMM that take as long as a batch scan does for one query and one row.
double terms_per_pair(const compute::Device& device, const compute::RowFormat& format) {
  constexpr double kBitsPerTerm = 16;  // The CPU does not multiply packed bits, but looks them up.
  const bool looks_up = device.is_cpu() && format.metric == Metric::kHamming;
  return format.public_dim() / (looks_up ? kBitsPerTerm : 1);
}

/// The seconds that each method is likely to take for one call.
class Costs {
 public:
  Costs(const compute::Device& device, const Segment& segment, std::size_t queries)
      : speeds_(device.speeds()),
        format_(segment.format),
        has_sketch_(segment.table->has_sketch()),
        terms_(terms_per_pair(device, format_)),
        rows_(segment.rows),
        queries_(static_cast<double>(std::max<std::size_t>(queries, 1))) {}

  [[nodiscard]] double scan() const {
    if (!has_sketch_) {
      return pass(rows_);
    }
    // A few queries read little more than the high plane, and a batch reads both.
    const double planes = queries_ > 2 ? 2 : 1.2;
    const double bytes = planes * compute::plane_bytes(format_.dim) + kRankingBytes;
    return std::max(rows_ * bytes / speeds_.read_bytes,
                    queries_ * rows_ * format_.dim / (kSketchGain * speeds_.product_terms));
  }

  /// Scoring only the eligible rows: the same ones for all queries, or each query's own.
  [[nodiscard]] double score(double selectivity, bool per_query) const {
    const double eligible = selectivity * rows_;
    const bool shares_rows = !per_query && speeds_.product_skips_masked_rows;
    const double skipping = per_query ? 0 : rows_ / speeds_.masked_rows;
    return shares_rows ? pass(eligible) : queries_ * (read(eligible) + skipping);
  }

  /// Copying the rows that pass a mask, and scanning the copies. Infinite if the device would not.
  [[nodiscard]] double gather(double selectivity) const {
    const double eligible = selectivity * rows_;
    const bool fits = selectivity <= compute::kMostGatheredShare &&
                      eligible * static_cast<double>(format_.row_bytes()) < speeds_.gathered_bytes;
    return fits ? kGatherDelay + 2 * read(eligible) + pass(eligible) : HUGE_VAL;
  }

  [[nodiscard]] double walk_delay() const { return speeds_.walk_delay; }

  /// One visit to a row by every query's walk.
  [[nodiscard]] double hop() const {
    const std::size_t read =
        has_sketch_ ? compute::plane_bytes(format_.dim) + sizeof(compute::SketchFactors)
                    : format_.row_bytes();
    const double bytes = static_cast<double>(read) + kHopBytes;
    return std::max(1.0, queries_ / speeds_.walks) * bytes / speeds_.walk_bytes;
  }

 private:
  [[nodiscard]] double read(double rows) const {
    return rows * (static_cast<double>(format_.row_bytes()) + kRankingBytes) / speeds_.read_bytes;
  }
  [[nodiscard]] double pass(double rows) const {
    const double terms = queries_ * rows * terms_;
    return std::max(read(rows), terms / speeds_.product_terms_for(format_.storage));
  }

  compute::Speeds speeds_;
  compute::RowFormat format_;
  bool has_sketch_;
  double terms_;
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

/// The `ef` that a search asks for, directly or by a recall. Nothing if no walk reaches that
/// recall.
std::optional<std::size_t> wanted_ef(const Segment& segment, const SearchOptions& options,
                                     const Demand& demand) {
  if (options.ef || (!options.recall && segment.hnsw->ef_search)) {
    return options.ef ? options.ef : segment.hnsw->ef_search;
  }
  // The true neighbours are nearly all in the best third of a shortlist.
  const std::size_t k = demand.is_shortlist ? ceil_div(demand.k, 3) : demand.k;
  std::optional ef = ef_for_recall(segment.graph, k, options.recall.value_or(kDefaultRecall));
  if (!ef && options.method == Method::kWalk) {
    ef = most_useful_ef(segment.graph.curve);
  }
  if (ef && options.method == Method::kWalk) {
    ef = std::min(*ef, segment.device->speeds().widest_walk);
  }
  return ef && !options.recall ? std::max(*ef, kLeastDefaultEf) : ef;
}

/// A count from a ratio of costs, which may be infinite.
std::uint32_t as_count(double ratio) {
  return static_cast<std::uint32_t>(std::min<double>(ratio, UINT32_MAX));
}

class Planner {
 public:
  Planner(const Segment& segment, const SearchOptions& options, const Demand& demand)
      : segment_(segment),
        options_(options),
        demand_(demand),
        costs_(*segment.device, segment, demand.queries),
        per_query_(Access::is_per_query(options.allow)) {}

  [[nodiscard]] QueryPlan plan() const {
    if (!segment_.hnsw) {
      return exact_plan("the index is flat");
    }
    if (options_.exact || options_.method == Method::kScan) {
      return exact_plan("the search has to be exact");
    }
    if (segment_.graph.shape.rows == 0 && segment_.rows > 0) {
      return exact_plan("no row is linked into the graph yet");
    }
    const std::optional<std::size_t> wanted = wanted_ef(segment_, options_, demand_);
    if (!wanted) {
      return cheapest_exact("no walk that costs less than a scan is known to reach the recall");
    }
    const auto ef = static_cast<std::uint32_t>(std::min<std::size_t>(
        std::max(*wanted, demand_.k), std::max<std::uint32_t>(segment_.rows, 1)));
    if (ef > segment_.device->speeds().widest_walk) {
      return exact_plan("ef or k is more than a walk on this device has room for");
    }
    if (options_.method == Method::kWalk) {
      return {.method = Method::kWalk,
              .reason = "a walk was asked for",
              .walk = {.ef = ef, .budget = segment_.rows, .share = demand_.selectivity}};
    }
    if (!walk_pays(ef, demand_.selectivity)) {
      return cheapest_exact("a scan costs less than a walk");
    }
    return {
        .method = Method::kWalk,
        .reason = "a walk costs least (a query that exceeds its visit budget falls back to a scan)",
        .walk = limited_walk(ef)};
  }

  /// The seconds that the planned search should take, without a call's fixed costs.
  [[nodiscard]] double predict() const {
    const QueryPlan planned = plan();
    return planned.method == Method::kWalk ? walk_cost(planned.walk.ef, demand_.selectivity)
                                           : exact_cost(demand_.selectivity);
  }

 private:
  /// The cost of reading only the eligible rows, in the better of the two ways.
  [[nodiscard]] double score_cost(double share) const {
    const bool may_gather = !per_query_ && !Access::is_per_query(options_.exclude);
    return std::min(costs_.score(share, per_query_), may_gather ? costs_.gather(share) : HUGE_VAL);
  }
  [[nodiscard]] bool scores(double share) const {
    return per_query_ || (share < 1 && score_cost(share) < costs_.scan());
  }
  [[nodiscard]] double exact_cost(double share) const {
    return scores(share) ? score_cost(share) : costs_.scan();
  }
  [[nodiscard]] double walk_cost(std::uint32_t ef, double share) const {
    return costs_.walk_delay() + walk_length(segment_, ef, share) * costs_.hop();
  }

  [[nodiscard]] bool walk_pays(std::uint32_t ef, double share) const {
    // A walk queues the ineligible rows that it crosses. Ask for twice the expected room, since a
    // query whose queue overflows falls back to a scan of its own.
    const double detours =
        std::min<double>(2 * ef * (1 - share) / std::max(share, 1e-9), segment_.graph.shape.rows);
    return walk_cost(ef, share) < exact_cost(share) &&
           detours <= segment_.device->speeds().most_detours;
  }

  [[nodiscard]] QueryPlan exact_plan(const char* reason) const {
    if (per_query_) {
      return {.method = Method::kScore, .reason = "each query has its own list of allowed rows"};
    }
    const double share = demand_.selectivity;
    return {.method = Method::kScan,
            .reason = reason,
            .is_sparse = share < 1 && costs_.score(share, false) < costs_.scan()};
  }

  [[nodiscard]] QueryPlan cheapest_exact(const char* reason_to_scan) const {
    QueryPlan plan = exact_plan(reason_to_scan);
    if (scores(demand_.selectivity)) {
      plan.method = Method::kScore;
      plan.reason = "scoring the eligible rows costs less than a walk";
    }
    return plan;
  }

  /// A walk, with the limits at which it yields to a scan. It reaches them if the filter is
  /// *opposed*, and passes few of the rows near the queries.
  [[nodiscard]] compute::WalkArgs limited_walk(std::uint32_t ef) const {
    const double share = std::max(demand_.selectivity, 1e-9);
    const double exact = exact_cost(share);
    const double exact_hops = (exact - costs_.walk_delay()) / costs_.hop();
    const double budget = std::max(exact_hops, kPatience * walk_length(segment_, ef, share));
    compute::WalkArgs walk{
        .ef = ef,
        .budget = std::min(as_count(budget), segment_.rows),
        .share = share,
        // A walk scores about m times as many rows in all as it takes to fill its beam.
        .patience = as_count(std::max(exact_hops / segment_.graph.shape.m, 2 * ef / share))};
    if (!per_query_ && (share < 1 || demand_.is_uncounted)) {
      limit_fallbacks(walk, exact);
    }
    if (demand_.is_uncounted) {
      constexpr double kStep = 0.8;
      walk.least_share = share;
      while (walk.least_share * segment_.rows > 1 && walk_pays(ef, walk.least_share * kStep)) {
        walk.least_share *= kStep;
      }
    }
    return walk;
  }

  /// `exact` is the cost of an exact search for the whole batch.
  void limit_fallbacks(compute::WalkArgs& walk, double exact) const {
    const compute::Speeds speeds = segment_.device->speeds();
    const Costs of_one(*segment_.device, segment_, 1);
    // The more rows pass, the likelier it is that a second walk succeeds.
    const double rounds = walk.share * exact / (2 * speeds.most_detours * of_one.hop());
    walk.most_retried = rounds >= 1 ? as_count(rounds * speeds.walks) : 0;
    // A GPU launches the batch's scan before it knows that it needs it. That takes some time and
    // memory, which a mask that passes most rows, as tombstones do, or a short search is spared.
    constexpr double kMostlyPassing = 0.75;
    constexpr double kShortSeconds = 1e-3;
    if (walk.share <= kMostlyPassing || demand_.is_uncounted) {
      walk.most_given_up =
          as_count(std::max(exact, kShortSeconds) / of_one.score(walk.share, false));
    }
  }

  const Segment& segment_;
  const SearchOptions& options_;
  Demand demand_;
  Costs costs_;
  bool per_query_;  ///< Whether each query has its own list of allowed rows.
};

}  // namespace

void check_options(bool has_graph, const SearchOptions& options) {
  if (options.threshold && std::isnan(*options.threshold)) {
    refuse("threshold is NaN, but it must be a number");
  }
  if (options.ef == std::size_t{0}) {
    refuse("ef is 0, but it must be at least 1");
  }
  if (const double recall = options.recall.value_or(1);
      std::isnan(recall) || recall <= 0 || recall > 1) {
    refuse("recall is ", recall, ", but it must be above 0 and at most 1, such as 0.95");
  }
  if (options.recall && options.ef) {
    refuse("recall and ef are both given, but recall chooses the ef; pass only one of them");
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

QueryPlan plan_query(const Segment& segment, const SearchOptions& options, const Demand& demand) {
  return Planner(segment, options, demand).plan();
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
  const Demand demand{.queries = queries, .k = k, .selectivity = selectivity};
  const std::size_t ef = may_walk ? wanted_ef(on_gpu, options, demand).value_or(0) : 0;
  const std::size_t lag = may_walk ? on_gpu.graph.shape.rows - on_host.graph.shape.rows : 0;
  const runtime::CallKind kind = runtime::kind_of(
      {rows, dim, real(on_gpu.format.row_bytes()), real(queries), real(k), real(ef),
       real(may_walk ? on_gpu.graph.shape.m : 0), real(lag), selectivity,
       real(Access::view(options.allow).cols), real(Access::view(options.exclude).cols),
       real(options.method == Method::kWalk ? 1 : 0), real(thread_count())});
  return {*on_gpu.device, kind, rows * dim * real(queries), [&](const compute::Device& device) {
            const double upload =
                device.is_cpu() ? 0 : real(queries) * dim * sizeof(float) / kQuerySpeed;
            return upload + Planner(device.is_cpu() ? on_host : on_gpu, options, demand).predict();
          }};
}

double predict_scan(const compute::Device& device, const Segment& segment, std::size_t queries) {
  return Costs(device, segment, queries).scan();
}

}  // namespace nearfield::index
