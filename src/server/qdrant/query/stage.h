// A search of Qdrant's API, once it has been read. It does not refer to the request.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "nearfield/records.h"
#include "server/qdrant/filter/order.h"
#include "server/qdrant/points/schema.h"
#include "server/qdrant/query/examples.h"
#include "server/qdrant/query/formula.h"

namespace nearfield::server::qdrant {

inline constexpr std::size_t kMaxMmrCandidates = 16'384;

/// No query: the points in the order of their ids.
struct ById {};

struct RandomSample {};

/// Maximal marginal relevance.
struct Mmr {
  double diversity = 0.5;
  std::size_t candidates = 0;
};

struct Nearest {
  StoredVector vector{};
  std::optional<Mmr> mmr{};
};

struct FusedPrefetches {
  Fusion::Method method = Fusion::Method::kRrf;
  double k = 2;                   ///< RRF's. Qdrant counts ranks from 0.
  std::vector<double> weights{};  ///< One for each prefetch, or none.
};

/// A query, or one of the prefetches whose results it ranks.
struct Stage {
  std::variant<ById, RandomSample, OrderBy, Nearest, Examples, FusedPrefetches, Formula> query{};
  const VectorSchema* vector = nullptr;  ///< For Nearest and Examples.
  std::vector<Stage> prefetches{};
  /// These two hold in the prefetches too. `excluded` has ids of records.
  std::string where = "{}";
  Strings excluded{};
  std::optional<float> threshold{};
  std::size_t limit = 10;
  std::size_t offset = 0;
  std::optional<std::size_t> ef{};
  bool exact = false;

  /// Whether lower scores are better.
  [[nodiscard]] bool has_distances() const {
    return std::holds_alternative<Nearest>(query) && is_distance(*vector);
  }

  /// Whether a score passes the threshold. As in Qdrant, a score of vectors must be strictly
  /// better, and the metric says which way that is, also if the score combines several examples.
  [[nodiscard]] bool accepts(float score) const {
    if (!threshold || std::holds_alternative<RandomSample>(query)) {
      return true;
    }
    if (vector == nullptr) {
      return score >= *threshold;
    }
    return is_distance(*vector) ? score < *threshold : score > *threshold;
  }
};

}  // namespace nearfield::server::qdrant
