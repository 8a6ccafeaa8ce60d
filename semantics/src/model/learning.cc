#include "model/learning.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <random>
#include <span>

namespace nearfield::semantics {
namespace {

constexpr float kSenseRate = 0.15F;
constexpr float kRoleRate = 0.15F;
/// What a weight's sum of squared gradients starts at, so that rare features move slowly.
constexpr float kDamping = 0.3F;
/// Smaller gradients are ignored, which saves most of the time.
constexpr float kLeastGradient = 0.002F;

std::size_t table_size(std::size_t examples, std::size_t most) {
  return std::min(std::bit_ceil(64 * examples + 1), most);
}

/// Replaces scores by the gradient of the softmax cross-entropy loss.
void differentiate(std::span<float> scores, std::size_t answer) {
  const float best = std::ranges::max(scores);
  float total = 0;
  for (float& score : scores) {
    score = std::exp(score - best);
    total += score;
  }
  for (float& score : scores) {
    score /= total;
  }
  scores[answer] -= 1;
}

struct Weight {
  void descend(float gradient, float rate) {
    squares += gradient * gradient;
    value -= rate * gradient / std::sqrt(squares);
  }

  float value = 0;
  float squares = kDamping;
};

template <class Example, class Learn>
void run_epochs(const std::vector<Example>& examples, const std::function<void()>& passed,
                Learn learn) {
  // NOLINTNEXTLINE(*-msc*, *-random-generator-seed): the same data gives the same model.
  std::mt19937_64 chance(1);
  std::vector<std::size_t> order(examples.size());
  std::iota(order.begin(), order.end(), 0);
  for (unsigned epoch = 0; epoch < kEpochs; ++epoch) {
    for (std::size_t i = 0; i < order.size(); ++i) {
      std::swap(order[i], order[chance() % (i + 1)]);
    }
    for (const std::size_t index : order) {
      learn(examples[index]);
    }
    passed();
  }
}

}  // namespace

std::vector<std::int16_t> learn_senses(const std::vector<SenseExample>& examples,
                                       const std::function<void()>& passed) {
  std::vector<Weight> weights(table_size(16 * examples.size(), std::size_t{1} << 20));
  const std::size_t mask = weights.size() - 1;
  std::vector<float> scores;
  run_epochs(examples, passed, [&](const SenseExample& example) {
    scores.assign(example.options.size(), 0);
    for (std::size_t option = 0; option < scores.size(); ++option) {
      for (const Hash feature : example.options[option]) {
        scores[option] += weights[feature & mask].value;
      }
    }
    differentiate(scores, example.answer);
    for (std::size_t option = 0; option < scores.size(); ++option) {
      for (const Hash feature : example.options[option]) {
        weights[feature & mask].descend(scores[option], kSenseRate);
      }
    }
  });
  std::vector<std::int16_t> rounded(weights.size());
  std::ranges::transform(weights, rounded.begin(), [](Weight weight) {
    return static_cast<std::int16_t>(std::lround(std::clamp(weight.value, -31.0F, 31.0F) * 1024));
  });
  return rounded;
}

std::vector<RoleWeights> learn_roles(const std::vector<RoleExample>& examples,
                                     const std::function<void()>& passed) {
  struct Row {
    std::array<float, kLabels> values{};
    std::array<float, kLabels> squares{};
  };
  std::vector<Row> rows(table_size(examples.size(), std::size_t{1} << 19));
  const std::size_t mask = rows.size() - 1;
  run_epochs(examples, passed, [&](const RoleExample& example) {
    std::array<float, kLabels> scores{};
    for (const Hash feature : example.features) {
      std::ranges::transform(scores, rows[feature & mask].values, scores.begin(), std::plus());
    }
    differentiate(scores, example.label);
    for (unsigned label = 0; label < kLabels; ++label) {
      if (std::abs(scores[label]) < kLeastGradient) {
        continue;
      }
      for (const Hash feature : example.features) {
        Row& row = rows[feature & mask];
        row.squares[label] += scores[label] * scores[label];
        row.values[label] -= kRoleRate * scores[label] / std::sqrt(kDamping + row.squares[label]);
      }
    }
  });
  std::vector<RoleWeights> rounded(rows.size());
  for (std::size_t row = 0; row < rows.size(); ++row) {
    std::ranges::transform(rows[row].values, std::begin(rounded[row].of), [](float value) {
      return static_cast<std::int8_t>(std::lround(std::clamp(value * 48, -127.0F, 127.0F)));
    });
  }
  return rounded;
}

}  // namespace nearfield::semantics
