#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "index/cluster/points.h"

namespace nearfield::index {

/// Chooses k of the rows as the first centroids, and returns those one after another. Some repeat
/// if it finds fewer than k distinct rows.
[[nodiscard]] std::vector<float> seed_centroids(const Points& points, std::size_t k,
                                                std::uint64_t seed);

}  // namespace nearfield::index
