// The library scores every row for one example after another, and each row's tally takes those in.
// So the memory is a few numbers for each row, however many examples there are.
#include "server/qdrant/query/examples.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <variant>

#include "base/errors.h"
#include "collection/search/scores.h"

namespace nearfield::server::qdrant {
namespace {

/// Maps any number into the range from -1 to 1.
double softsign(double x) { return x / (1 + std::abs(x)); }
double squashed_to_unit_range(double x) { return (softsign(x) + 1) / 2; }

/// One row's score so far.
class ExampleTally {
 public:
  void add(const Example& example, double similarity) {
    constexpr double kMargin = std::numeric_limits<float>::epsilon();
    switch (example.role) {
      using enum Example::Role;
      case kWeighted:
        sum_ += example.weight * similarity;
        break;
      case kTarget:
        sum_ += squashed_to_unit_range(similarity);
        break;
      case kBestPositive:
      case kBestNegative:
        // Negatives come last, so they win a tie.
        if (similarity >= kept_) {
          kept_ = similarity;
          sum_ = (example.role == kBestPositive ? 1 : -1) * squashed_to_unit_range(similarity);
        }
        break;
      case kPairPositive:
        kept_ = similarity;
        break;
      case kRankedNegative:
        sum_ += kept_ > similarity ? 1 : kept_ < similarity ? -1 : 0;
        break;
      case kLossNegative:
        sum_ += softsign(std::min(kept_ - similarity - kMargin, 0.0));
        break;
    }
  }

  /// After an overflow there may be no number, and the row then comes last.
  [[nodiscard]] float score() const {
    using Limits = std::numeric_limits<float>;
    return std::isnan(sum_)
               ? Limits::lowest()
               : static_cast<float>(std::clamp<double>(sum_, Limits::lowest(), Limits::max()));
  }

 private:
  double sum_ = 0;
  double kept_ = -std::numeric_limits<double>::infinity();
};

/// Qdrant does not average multi-vectors, but joins their rows.
MultiVector joined_rows(const Examples& examples) {
  MultiVector joined{.dim = std::get<MultiVector>(examples.front().vector).dim};
  for (const Example& example : examples) {
    const auto& [dim, values] = std::get<MultiVector>(example.vector);
    if (dim != joined.dim) {
      refuse("the examples have both ", joined.dim, " and ", dim, " dimensions");
    }
    for (const float value : values) {
      joined.values.push_back(example.weight > 0 ? value : -value);
    }
  }
  return joined;
}

}  // namespace

std::vector<collection::ScoredRow> score_by_examples(const collection::State& state,
                                                     const VectorSchema& schema,
                                                     const Examples& examples,
                                                     const collection::RowList& rows,
                                                     Cancellation& cancellation) {
  QueryBatch batch(schema);
  std::vector<std::size_t> ends;  // Of each example's queries in the batch.
  for (const Example& example : examples) {
    batch.add(example.vector);
    ends.push_back(batch.size());
  }

  std::vector<ExampleTally> tallies(rows.size());
  std::vector<double> similarities(rows.size());
  std::size_t next = 0;
  const auto tally_examples_up_to = [&](std::size_t queries) {
    for (; next < examples.size() && ends[next] <= queries; ++next) {
      for (std::size_t i = 0; i < rows.size(); ++i) {
        tallies[i].add(examples[next], std::exchange(similarities[i], 0));
      }
    }
  };
  const auto take = [&](std::size_t query, std::span<const float> scores) {
    for (std::size_t i = 0; i < rows.size(); ++i) {
      similarities[i] += similarity_of(scores[i], schema.metric);
    }
    tally_examples_up_to(query + 1);
  };
  tally_examples_up_to(0);
  score_rows(state, collection::field_of(state.fields, {.field = schema.field}), batch.view(), rows,
             cancellation, take);

  std::vector<collection::ScoredRow> scored(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    scored[i] = {rows[i], tallies[i].score()};
  }
  return scored;
}

StoredVector average_vector(const Examples& examples, const VectorSchema& schema) {
  if (schema.kind == VectorSchema::Kind::kMulti) {
    return joined_rows(examples);
  }
  if (schema.metric == Metric::kHamming && examples.size() > 1) {
    refuse("vectors of bits have no average; use the strategy best_score or sum_scores");
  }
  // The mean of the positives, plus its difference from that of the negatives if there are any.
  const auto positives = static_cast<double>(
      std::ranges::count_if(examples, [](const Example& one) { return one.weight > 0; }));
  const double negatives = static_cast<double>(examples.size()) - positives;
  std::map<std::uint32_t, double> sums;
  for (const Example& example : examples) {
    const double share = example.weight > 0 ? (negatives > 0 ? 2 : 1) / positives : -1 / negatives;
    const auto* sparse = std::get_if<SparseVector>(&example.vector);
    const std::vector<float>& values =
        sparse != nullptr ? sparse->weights : std::get<std::vector<float>>(example.vector);
    for (std::uint32_t i = 0; i < values.size(); ++i) {
      sums[sparse != nullptr ? sparse->indices[i] : i] += share * values[i];
    }
  }
  SparseVector average;
  for (const auto& [index, sum] : sums) {
    average.indices.push_back(index);
    average.weights.push_back(static_cast<float>(sum));
  }
  if (schema.kind == VectorSchema::Kind::kSparse) {
    return average;
  }
  return std::move(average.weights);
}

}  // namespace nearfield::server::qdrant
