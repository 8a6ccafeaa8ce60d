// Fits the weights: logistic regression by AdaGrad, in an order that is fixed.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "grammar/features.h"

namespace nearfield::semantics {

/// A choice among senses, each with features of its own.
struct SenseExample {
  std::vector<std::vector<Hash>> options;
  std::size_t answer = 0;
};

struct RoleExample {
  Hash features[kRoleFeatures];
  unsigned label;
};

inline constexpr unsigned kEpochs = 10;

/// Each calls `passed` after each of its kEpochs, and sizes its table by the number of examples.
[[nodiscard]] std::vector<std::int16_t> learn_senses(const std::vector<SenseExample>& examples,
                                                     const std::function<void()>& passed);
[[nodiscard]] std::vector<RoleWeights> learn_roles(const std::vector<RoleExample>& examples,
                                                   const std::function<void()>& passed);

}  // namespace nearfield::semantics
