#pragma once

#include <cstdint>

namespace nearfield::collection {

/// A term is the 64-bit hash of a token, so no dictionary is needed; or a sparse vector's index.
struct WeightedTerm {
  std::uint64_t term;
  float weight;
};

}  // namespace nearfield::collection
