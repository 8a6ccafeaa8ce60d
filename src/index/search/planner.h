// Chooses how a search finds its rows: by a scan, by a walk of the graph, or by scoring only the
// eligible rows. It compares rough costs, from the speeds that the device reports.
#pragma once

#include <cstddef>
#include <cstdint>

#include "index/search/query.h"
#include "runtime/router.h"

namespace nearfield::index {

/// The planner's decision, of which users see the method and the reason in a Plan.
struct QueryPlan {
  Method method = Method::kScan;
  const char* reason = "";
  bool is_sparse = false;  ///< See compute::ScanArgs.
  /// For a walk: all but its scan and its graph.
  compute::WalkArgs walk{};
};

/// What the planner knows of a search, besides its options.
struct Demand {
  std::size_t queries = 1;
  std::size_t k = 1;
  bool is_shortlist = false;  ///< The k rows are codes that will be reranked.
  double selectivity = 1;     ///< The share of the rows that are eligible.
  bool is_uncounted = false;  ///< A mask on the device may make that share far smaller.
};

/// Throws kInvalidArgument unless the options make sense for a corpus with or without a graph.
void check_options(bool has_graph, const SearchOptions& options);

/// Plans the method that the options ask for, or else the one that is likely to be quickest.
[[nodiscard]] QueryPlan plan_query(const Segment& segment, const SearchOptions& options,
                                   const Demand& demand);

/// Asks the router whether a GPU's segment or its mirror on the host is to answer a query.
[[nodiscard]] runtime::Route route_search(const Segment& on_gpu, const Segment& on_host,
                                          const Query& query, std::size_t k);

/// The seconds that `device` would take to scan the segment's rows, without a call's fixed costs.
[[nodiscard]] double predict_scan(const compute::Device& device, const Segment& segment,
                                  std::size_t queries);

}  // namespace nearfield::index
