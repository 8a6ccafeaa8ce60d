// Greedy k-means++ in batches, on a sample of the rows.
//
// k-means++ draws each seed with a probability in proportion to its row's cost. Its greedy form
// draws a few candidates, and keeps the one that lowers the inertia most. Either passes over the
// rows k times. Here each round picks half of the missing seeds from one batch of candidates, so
// there are about log2(k) rounds, and a round's distances come from a GEMM.
#include "index/cluster/seeding.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <queue>
#include <random>
#include <span>
#include <utility>

namespace nearfield::index {
namespace {

constexpr std::size_t kSampledRowsPerSeed = 16;
constexpr std::size_t kLeastSampledRows = 16'384;
constexpr std::size_t kCandidatesPerSeed = 3;
/// A row counts towards the gains of only this many candidates: its nearest.
constexpr std::size_t kCandidatesPerRow = 8;

class Seeding {
 public:
  Seeding(const Points& points, std::mt19937_64& engine)
      : points_(points), engine_(engine), costs_(points.size(), HUGE_VAL) {}

  [[nodiscard]] std::vector<float> run(std::size_t k) {
    std::vector<std::size_t> seeds;
    for (std::vector<std::size_t> picks{engine_() % points_.size()}; !picks.empty();) {
      seeds.insert(seeds.end(), picks.begin(), picks.end());
      if (seeds.size() == k) {
        break;
      }
      lower_costs(picks);
      const std::size_t wanted = (k - seeds.size() + 1) / 2;
      // The more clusters have a seed, the more draws it takes to hit one that has none.
      const std::size_t spare = kCandidatesPerRow + seeds.size() / 4;
      picks = pick_best(draw(kCandidatesPerSeed * (wanted - 1) + spare), wanted);
    }
    seeds.resize(k);
    return centroids_at(seeds);
  }

 private:
  /// The cost that a row would have if a candidate became a seed.
  struct Offer {
    std::size_t row;
    double cost;
  };

  [[nodiscard]] std::vector<float> centroids_at(std::span<const std::size_t> rows) const {
    std::vector<float> centroids(rows.size() * points_.dim());
    for (std::size_t i = 0; i < rows.size(); ++i) {
      points_.write_centroid(rows[i], &centroids[i * points_.dim()]);
    }
    return centroids;
  }

  void lower_costs(std::span<const std::size_t> seeds) {
    const Neighbors found = points_.nearest(centroids_at(seeds), 1);
    const std::span<const float> scores = found.scores.span();
    for (std::size_t row = 0; row < costs_.size(); ++row) {
      costs_[row] = std::min(costs_[row], points_.cost(row, scores[row]));
    }
  }

  /// Draws up to about `count` distinct rows, by systematic sampling in proportion to their costs.
  [[nodiscard]] std::vector<std::size_t> draw(std::size_t count) {
    const double step =
        std::accumulate(costs_.begin(), costs_.end(), 0.0) / static_cast<double>(count);
    // The standard distributions differ between libraries, so this converts the bits itself.
    double passed = step * static_cast<double>(engine_() >> 11) * 0x1p-53;
    std::vector<std::size_t> rows;
    for (std::size_t row = 0; row < costs_.size() && step > 0; ++row) {
      passed += costs_[row];
      if (passed >= step) {
        rows.push_back(row);
        passed = std::fmod(passed, step);
      }
    }
    return rows;
  }

  /// For each candidate, the rows whose cost it would lower.
  [[nodiscard]] std::vector<std::vector<Offer>> offers_of(
      std::span<const std::size_t> candidates) const {
    if (candidates.empty()) {
      return {};
    }
    const std::size_t width = std::min(kCandidatesPerRow, candidates.size());
    const Neighbors found = points_.nearest(centroids_at(candidates), width);
    const std::span<const std::int64_t> nearest = found.rows.span();
    const std::span<const float> scores = found.scores.span();
    std::vector<std::vector<Offer>> offers(candidates.size());
    for (std::size_t row = 0; row < costs_.size(); ++row) {
      for (std::size_t slot = row * width; slot < (row + 1) * width; ++slot) {
        if (const double cost = points_.cost(row, scores[slot]); cost < costs_[row]) {
          offers[nearest[slot]].push_back({.row = row, .cost = cost});
        }
      }
    }
    return offers;
  }

  [[nodiscard]] double gain_of(std::span<const Offer> offers) const {
    double gain = 0;
    for (const auto& [row, cost] : offers) {
      gain += std::max(0.0, costs_[row] - cost);
    }
    return gain;
  }

  /// Picks up to `wanted` candidates, each time the one that lowers the inertia most. A pick can
  /// only lessen the others' gains, so a gain is brought up to date only when it leads.
  [[nodiscard]] std::vector<std::size_t> pick_best(std::span<const std::size_t> candidates,
                                                   std::size_t wanted) {
    const std::vector<std::vector<Offer>> offers = offers_of(candidates);
    std::priority_queue<std::pair<double, std::size_t>> by_gain;
    for (std::size_t candidate = 0; candidate < candidates.size(); ++candidate) {
      by_gain.emplace(HUGE_VAL, candidate);
    }
    std::vector<std::size_t> picks;
    while (picks.size() < wanted && !by_gain.empty() && by_gain.top().first > 0) {
      const auto [earlier_gain, candidate] = by_gain.top();
      by_gain.pop();
      if (const double gain = gain_of(offers[candidate]); gain < earlier_gain) {
        by_gain.emplace(gain, candidate);
        continue;
      }
      picks.push_back(candidates[candidate]);
      for (const auto& [row, cost] : offers[candidate]) {
        costs_[row] = std::min(costs_[row], cost);
      }
    }
    return picks;
  }

  const Points& points_;
  std::mt19937_64& engine_;
  std::vector<double> costs_;  ///< Each row's, with its nearest seed so far.
};

/// One random row from each of `count` equal ranges.
std::vector<std::size_t> stratified_rows(std::size_t total, std::size_t count,
                                         std::mt19937_64& engine) {
  std::vector<std::size_t> rows(count);
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t first = i * total / count;
    rows[i] = first + engine() % ((i + 1) * total / count - first);
  }
  return rows;
}

}  // namespace

std::vector<float> seed_centroids(const Points& points, std::size_t k, std::uint64_t seed) {
  std::mt19937_64 engine(seed);
  const std::size_t count = std::max(kLeastSampledRows, kSampledRowsPerSeed * k);
  if (count >= points.size()) {
    return Seeding(points, engine).run(k);
  }
  const Points sample = points.subset(stratified_rows(points.size(), count, engine));
  return Seeding(sample, engine).run(k);
}

}  // namespace nearfield::index
