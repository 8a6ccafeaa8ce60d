// Scores that combine a point's similarities to several vectors: those of recommend, discover,
// context and relevance feedback.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "collection/search/fusion.h"
#include "collection/state/state.h"
#include "server/qdrant/query/similarity.h"

namespace nearfield::server::qdrant {

struct Example {
  /// What its similarity does to the score.
  enum class Role : std::uint8_t {
    kWeighted,      ///< Adds itself, times `weight`.
    kTarget,        ///< Adds a value from 0 to 1.
    kBestPositive,  ///< The highest similarity of these two roles decides the score.
    kBestNegative,
    kPairPositive,    ///< Is compared with that of the next example, which has one of these roles:
    kRankedNegative,  ///< Adds 1 if the positive's is higher, and -1 if it is lower.
    kLossNegative,    ///< Subtracts up to 1 if the positive's is lower.
  };

  StoredVector vector{};
  Role role = Role::kWeighted;
  double weight = 1;
};

using Examples = std::vector<Example>;

/// The score of each of `rows`, which ascend and have the vector.
[[nodiscard]] std::vector<collection::ScoredRow> score_by_examples(const collection::State& state,
                                                                   const VectorSchema& schema,
                                                                   const Examples& examples,
                                                                   const collection::RowList& rows,
                                                                   Cancellation& cancellation);

/// The query of the strategy `average_vector`. Positive examples have a positive weight, and there
/// is at least one.
[[nodiscard]] StoredVector average_vector(const Examples& examples, const VectorSchema& schema);

}  // namespace nearfield::server::qdrant
