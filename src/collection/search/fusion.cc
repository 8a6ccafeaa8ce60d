#include "collection/search/fusion.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <tuple>

#include "base/errors.h"

namespace nearfield::collection {
namespace {

/// DBSF's scale for the scores of one query.
class DistributionScale {
 public:
  explicit DistributionScale(const FusedPart& part) {
    const auto count = static_cast<double>(part.rows.size());
    if (count < 2) {
      return;
    }
    double sum = 0;
    for (const ScoredRow& found : part.rows) {
      sum += found.score;
    }
    const double mean = sum / count;
    double squares = 0;
    for (const ScoredRow& found : part.rows) {
      squares += (found.score - mean) * (found.score - mean);
    }
    if (const double deviation = std::sqrt(squares / (count - 1)); std::isnormal(deviation)) {
      mean_ = mean;
      slope_ = (part.has_distances ? -1 : 1) / (6 * deviation);
    }
  }

  [[nodiscard]] double operator()(double score) const {
    return slope_ != 0 ? 0.5 + slope_ * (score - mean_) : 0.5;
  }

 private:
  double mean_ = 0;
  double slope_ = 0;
};

void check_fusion_number(double value, const char* name) {
  constexpr double kLargest = 1e9;
  if (std::isnan(value) || value < 0 || value > kLargest) {
    refuse(name, " is ", value, ", but it must be from 0 to 1e9");
  }
}

}  // namespace

double weight_of(const Fusion& fusion, std::size_t part) {
  return fusion.weights.empty() ? 1.0 : fusion.weights[part];
}

void check_fusion(const Fusion& fusion, std::optional<float> threshold) {
  const std::size_t parts = fusion.queries.size();
  if (parts == 0) {
    refuse("a fusion needs at least one query");
  }
  if (!fusion.weights.empty() && fusion.weights.size() != parts) {
    refuse("a fusion has ", parts, " queries, but ", fusion.weights.size(), " weights");
  }
  check_fusion_number(fusion.constant, "a fusion's constant");
  double highest = 0;
  for (std::size_t part = 0; part < parts; ++part) {
    check_fusion_number(weight_of(fusion, part), "a fusion's weight");
    highest += weight_of(fusion, part) / (fusion.constant + 1);
  }
  if (fusion.method == Fusion::Method::kRrf && threshold > static_cast<float>(highest)) {
    refuse("threshold is ", *threshold, ", but the scores of this fusion come from ranks, and are ",
           "at most ", highest, "; to limit a similarity, set the threshold of its own Query");
  }
}

std::vector<ScoredRow> fuse(Fusion::Method method, std::span<const FusedPart> parts) {
  struct Term {
    std::uint32_t row;
    double value;
  };
  std::vector<Term> terms;
  for (const FusedPart& part : parts) {
    const DistributionScale scale(part);
    double rank = 0;
    for (const ScoredRow& found : part.rows) {
      const double value =
          method == Fusion::Method::kRrf ? 1 / (part.constant + ++rank) : scale(found.score);
      terms.push_back({found.row, part.weight * value});
    }
  }
  // A row's terms are added in the order of their sizes, so that equal terms give equal sums.
  std::ranges::sort(terms, {}, [](const Term& term) { return std::tuple(term.row, term.value); });

  std::vector<ScoredRow> fused;
  for (auto term = terms.begin(); term != terms.end();) {
    const std::uint32_t row = term->row;
    double sum = 0;
    for (; term != terms.end() && term->row == row; ++term) {
      sum += term->value;
    }
    fused.push_back({row, static_cast<float>(sum)});
  }
  std::ranges::sort(fused, {},
                    [](const ScoredRow& one) { return std::tuple(-one.score, one.row); });
  return fused;
}

}  // namespace nearfield::collection
