// Merges the results of several queries into one list.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "nearfield/query.h"

namespace nearfield::collection {

struct ScoredRow {
  std::uint32_t row = 0;
  float score = 0;
};

/// One query's results, best first.
struct Ranked {
  std::vector<ScoredRow> rows{};
  bool is_complete = false;  ///< Whether a deeper search would add nothing.
};

/// The results of one of a fusion's queries.
struct FusedPart {
  std::span<const ScoredRow> rows{};
  bool has_distances = false;
  double weight = 1;
  double constant = 0;  ///< RRF's.
};

/// Throws kInvalidArgument for a bad setting, and for a threshold that no fused score can reach.
void check_fusion(const Fusion& fusion, std::optional<float> threshold);

[[nodiscard]] double weight_of(const Fusion& fusion, std::size_t part);

/// Every row of `parts`, best first. Among equal scores the lower row comes first.
[[nodiscard]] std::vector<ScoredRow> fuse(Fusion::Method method, std::span<const FusedPart> parts);

}  // namespace nearfield::collection
