// A range search is a search with a threshold, repeated with a greater k for the queries whose
// lists came back full.
#pragma once

#include <cstddef>
#include <functional>

#include "nearfield/search.h"
#include "runtime/call.h"

namespace nearfield::index {

inline constexpr std::size_t kFirstK = 64;

/// A search with a threshold, which can be run for any of its queries with any k.
struct Ranking {
  runtime::Call& call;  ///< It delivers the matches to `output`.
  Location output;
  std::function<std::size_t(std::size_t k)> step_size;
  /// Its results are on the host.
  std::function<Neighbors(std::size_t first, std::size_t count, std::size_t k)> rank;
};

/// All but their plan.
[[nodiscard]] Matches collect_matches(const Ranking& ranking, std::size_t queries,
                                      std::size_t row_count, const Progress& progress);

}  // namespace nearfield::index
