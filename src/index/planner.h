// Chooses how a search finds its rows.
#pragma once

#include <cstddef>
#include <cstdint>

#include "index/eligibility.h"
#include "index/snapshot.h"
#include "nearfield/search.h"

namespace nearfield::index {

struct Strategy {
  Method method = Method::kScan;
  const char* reason = "";
  /// For a walk: see compute::WalkArgs.
  std::uint32_t ef = 0;
  std::uint32_t budget = 0;
  double share = 1;
};

/// Throws kInvalidArgument unless the options make sense for a corpus with or without a graph.
void check_options(bool has_graph, const SearchOptions& options);

/// The way that the options ask for, or else the one that is likely to be quickest, if about
/// `share` of the rows are eligible.
[[nodiscard]] Strategy choose_strategy(const detail::Snapshot& snapshot,
                                       const SearchOptions& options, std::size_t queries,
                                       std::size_t k, double share);

/// The seconds that this is likely to take, without those that every call does.
[[nodiscard]] double predict_search(const detail::Snapshot& snapshot, const SearchOptions& options,
                                    std::size_t queries, std::size_t k, double share);

/// The same for a scan of these rows on any device.
[[nodiscard]] double predict_scan(const compute::Device& device, const detail::Snapshot& snapshot,
                                  std::size_t queries);

}  // namespace nearfield::index
