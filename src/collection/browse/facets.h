#pragma once

#include <string_view>
#include <vector>

#include "collection/state/state.h"

namespace nearfield::collection {

/// As Collection::facets.
[[nodiscard]] std::vector<Facet> count_facets(const State& state, std::string_view key,
                                              const FacetOptions& options);

}  // namespace nearfield::collection
