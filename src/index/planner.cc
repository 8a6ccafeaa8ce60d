#include "index/planner.h"

#include <algorithm>
#include <cmath>

#include "base/errors.h"

namespace nearfield::index {
namespace {

/// What a row costs besides its own bytes, as bytes: in a pass over the table, and in a walk.
constexpr double kRankingBytes = 32;
constexpr double kHopBytes = 256;

/// A walk that its filter keeps this many times longer than expected may give way to a scan.
constexpr double kPatience = 3;

/// The seconds that each method is likely to take for one call.
class Costs {
 public:
  Costs(const compute::Device& device, const detail::Snapshot& snapshot, std::size_t queries)
      : speeds_(device.speeds()),
        format_(snapshot.format()),
        rows_(snapshot.rows()),
        queries_(static_cast<double>(std::max<std::size_t>(queries, 1))) {}

  [[nodiscard]] double scan() const { return pass(rows_); }

  /// `share` of the rows are eligible: the same ones for all queries, or each query's own.
  [[nodiscard]] double score(double share, bool per_query) const {
    const double eligible = share * rows_;
    const bool shares_rows = !per_query && speeds_.product_skips_masked_rows;
    const double skipping = per_query ? 0 : rows_ / speeds_.masked_rows;
    return shares_rows ? pass(eligible) : queries_ * (read(eligible) + skipping);
  }

  [[nodiscard]] double walk_delay() const { return speeds_.walk_delay; }

  /// For walks that each score one row.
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

/// The rows that a walk is likely to score. To fill its beam it must pass the ineligible ones too.
double walk_length(const detail::Snapshot& snapshot, std::uint32_t ef, double share) {
  constexpr double kWayIn = 10;  // As many steps again, to get near the query.
  const compute::GraphShape& graph = snapshot.graph.shape;
  const double steps = ef / std::max(share, 1e-9) + kWayIn;
  return std::min<double>(graph.rows, steps * graph.m) + share * (snapshot.rows() - graph.rows);
}

Strategy exact_strategy(const SearchOptions& options, const char* reason) {
  if (Eligibility::is_per_query(options.allow)) {
    return {.method = Method::kScore, .reason = "each query has its own rows"};
  }
  return {.method = Method::kScan, .reason = reason};
}

Strategy cheapest(const detail::Snapshot& snapshot, const SearchOptions& options,
                  std::size_t queries, std::uint32_t ef, double share) {
  const Costs costs(*snapshot.device, snapshot, queries);
  const bool per_query = Eligibility::is_per_query(options.allow);
  const double score = costs.score(share, per_query);
  const bool scores = per_query || (share < 1 && score < costs.scan());
  const double exact_hops = ((scores ? score : costs.scan()) - costs.walk_delay()) / costs.hop();
  const double hops = walk_length(snapshot, ef, share);
  // Twice the expected room, since a walk that overflows is scanned on its own.
  const double detours =
      std::min<double>(2 * ef * (1 - share) / std::max(share, 1e-9), snapshot.graph.shape.rows);
  if (exact_hops <= hops || detours > snapshot.device->speeds().most_detours) {
    return scores ? Strategy{Method::kScore, "scoring the eligible rows costs less than a walk"}
                  : Strategy{Method::kScan, "a scan costs less than a walk"};
  }
  const double budget = std::min<double>(std::max(exact_hops, kPatience * hops), snapshot.rows());
  return {.method = Method::kWalk,
          .reason = "a walk costs least, and a query that its filter holds up is scanned",
          .ef = ef,
          .budget = static_cast<std::uint32_t>(budget),
          .share = share};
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

Strategy choose_strategy(const detail::Snapshot& snapshot, const SearchOptions& options,
                         std::size_t queries, std::size_t k, double share) {
  if (!snapshot.hnsw) {
    return exact_strategy(options, "the index is flat");
  }
  if (options.exact || options.method == Method::kScan) {
    return exact_strategy(options, "the search has to be exact");
  }
  const std::size_t wanted = std::max(options.ef.value_or(snapshot.hnsw->ef_search), k);
  const auto ef = static_cast<std::uint32_t>(
      std::min<std::size_t>(wanted, std::max<std::uint32_t>(snapshot.rows(), 1)));
  if (ef > snapshot.device->speeds().widest_walk) {
    return exact_strategy(options, "ef or k is more than a walk on this device has room for");
  }
  if (options.method == Method::kWalk) {
    return {Method::kWalk, "a walk was asked for", ef, snapshot.rows(), share};
  }
  return cheapest(snapshot, options, queries, ef, share);
}

double predict_search(const detail::Snapshot& snapshot, const SearchOptions& options,
                      std::size_t queries, std::size_t k, double share) {
  const Strategy strategy = choose_strategy(snapshot, options, queries, k, share);
  const Costs costs(*snapshot.device, snapshot, queries);
  switch (strategy.method) {
    case Method::kWalk:
      return costs.walk_delay() + walk_length(snapshot, strategy.ef, share) * costs.hop();
    case Method::kScore:
      return costs.score(share, Eligibility::is_per_query(options.allow));
    default:
      return costs.scan();
  }
}

double predict_scan(const compute::Device& device, const detail::Snapshot& snapshot,
                    std::size_t queries) {
  return Costs(device, snapshot, queries).scan();
}

}  // namespace nearfield::index
