// Qdrant's formulas, which score points anew from their payloads and their scores in prefetches.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <unordered_map>
#include <vector>

#include "collection/records/record_store.h"
#include "server/qdrant/points/schema.h"

namespace nearfield::server::qdrant {

/// The most expressions in one formula, and the most of those that are conditions.
inline constexpr std::size_t kMaxFormulaExpressions = 1024;
inline constexpr std::size_t kMaxFormulaConditions = 256;

/// One point, and what the formula may ask about it.
struct FormulaInput {
  std::uint32_t row = 0;
  dom::element payload{};
  /// The scores in each prefetch, by row.
  std::vector<std::unordered_map<std::uint32_t, float>> scores{};
  /// The rows that meet each condition. Null stands for all.
  std::vector<std::shared_ptr<const collection::Bitmap>> conditions{};
};

using Expression = std::function<double(const FormulaInput&)>;

/// It does not refer to the request.
struct Formula {
  /// Throws kInvalidArgument if the point lacks a value that has no default, or if an expression is
  /// not finite.
  Expression score{};
  Strings conditions{};  ///< Each is a `where`.
};

/// Reads {"formula": ..., "defaults": ...}. Throws kInvalidArgument, naming the place.
[[nodiscard]] Formula read_formula(const Json& query, const Schema& schema);

}  // namespace nearfield::server::qdrant
