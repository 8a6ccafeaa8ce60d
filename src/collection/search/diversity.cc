// The picks come from a *pool* of the best results. Pages past its end go on with the next pool.
#include "collection/search/diversity.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>
#include <span>

#include "collection/search/bulk.h"

namespace nearfield::collection {
namespace {

/// The sum of `term(a[i], b[i])`. It is kept in several parts, so that the loop vectorises.
template <class Term>
double sum_of_terms(std::span<const float> a, std::span<const float> b, const Term& term) {
  std::array<double, 8> sums{};
  std::size_t i = 0;
  for (; i + sums.size() <= a.size(); i += sums.size()) {
    for (std::size_t lane = 0; lane < sums.size(); ++lane) {
      sums[lane] += term(a[i + lane], b[i + lane]);
    }
  }
  for (; i < a.size(); ++i) {
    sums[0] += term(a[i], b[i]);
  }
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

/// One pool's vectors.
class PoolVectors {
 public:
  PoolVectors(Metric metric, const Array<float>& vectors, std::size_t first, std::size_t count)
      : metric_(metric), vectors_(vectors), first_(first) {
    for (std::size_t i = 0; metric == Metric::kCosine && i < count; ++i) {
      lengths_.push_back(std::sqrt(dot(i, i)));
    }
  }

  /// Higher if the two are more alike. NaN if either record has no vector.
  [[nodiscard]] double similarity(std::size_t one, std::size_t other) const {
    if (at(one).empty() || std::isnan(at(one).front()) || std::isnan(at(other).front())) {
      return NAN;
    }
    switch (metric_) {
      case Metric::kCosine:
        return dot(one, other) / (lengths_[one] * lengths_[other]);
      case Metric::kDot:
        return dot(one, other);
      case Metric::kEuclidean:
        return -std::sqrt(
            sum_of_terms(at(one), at(other), [](double a, double b) { return (a - b) * (a - b); }));
      case Metric::kHamming:
        break;
    }
    return -sum_of_terms(at(one), at(other), [](float a, float b) {
      return std::popcount(static_cast<unsigned>(a) ^ static_cast<unsigned>(b));
    });
  }

 private:
  [[nodiscard]] std::span<const float> at(std::size_t index) const {
    return {vectors_.data() + (first_ + index) * vectors_.cols(), vectors_.cols()};
  }
  [[nodiscard]] double dot(std::size_t one, std::size_t other) const {
    return sum_of_terms(at(one), at(other), [](double a, double b) { return a * b; });
  }

  Metric metric_;
  const Array<float>& vectors_;
  std::size_t first_;
  std::vector<double> lengths_;
};

/// The least and the greatest of some numbers, ignoring NaN.
struct Extremes {
  void add(double value) {
    least = std::fmin(least, value);
    greatest = std::fmax(greatest, value);
  }

  double least = NAN;
  double greatest = NAN;
};

struct PickOptions {
  double diversity = 0;
  bool has_distances = false;
  /// Whether the scores are not in the metric of the vectors, as those of text and fusions are not.
  bool rescales = false;
};

/// Each candidate's relevance, on the scale of its similarities. Scores on another scale are mapped
/// linearly onto `similarities`.
std::vector<double> relevances(std::span<const ScoredRow> pool, const Extremes& similarities,
                               const PickOptions& options) {
  std::vector<double> values;
  Extremes scores;
  for (const ScoredRow& found : pool) {
    scores.add(values.emplace_back(options.has_distances ? -found.score : found.score));
  }
  const double slope =
      (similarities.greatest - similarities.least) / (scores.greatest - scores.least);
  if (options.rescales && std::isnormal(slope)) {
    for (double& value : values) {
      value = similarities.least + slope * (value - scores.least);
    }
  }
  return values;
}

/// As `pick_diverse`, by the similarities of the pool's vectors.
std::vector<ScoredRow> pick(std::span<const ScoredRow> pool, const PoolVectors& vectors,
                            std::size_t count, const PickOptions& options,
                            Cancellation& cancellation) {
  // The similarities of the best candidate that has a vector set the scale. One without a vector
  // counts as the least like any other.
  Extremes scale;
  for (std::size_t best = 0; best < pool.size() && std::isnan(scale.least); ++best) {
    for (std::size_t i = best; i < pool.size(); ++i) {
      scale.add(vectors.similarity(best, i));
    }
  }
  const double unlike = std::isnan(scale.least) ? 0 : scale.least;
  const auto similarity = [&](std::size_t candidate, std::size_t picked) {
    const double value = vectors.similarity(picked, candidate);
    return std::isnan(value) ? unlike : value;
  };
  return pick_diverse(pool, relevances(pool, scale, options), similarity, options.diversity, count,
                      cancellation);
}

/// One pool of one query, of whose picks the page has those from `skipped` up to `count`.
struct PoolTask {
  std::size_t query = 0;
  std::span<const ScoredRow> pool{};
  std::size_t skipped = 0;
  std::size_t count = 0;
  std::size_t first_vector = 0;
  std::vector<ScoredRow> picks{};
};

/// Runs as many of the first tasks as have their vectors in a bounded memory, and returns how many.
std::size_t run_some_pools(const DenseField& field, std::span<PoolTask> tasks,
                           const PickOptions& options, Cancellation& cancellation) {
  constexpr std::size_t kMostElements = std::size_t{1} << 23;
  const std::size_t dim = field.store().dim().value_or(1);
  std::vector<std::int64_t> rows;
  std::size_t taken = 0;
  for (; taken < tasks.size() && rows.size() * dim < kMostElements; ++taken) {
    tasks[taken].first_vector = rows.size();
    for (const ScoredRow& found : tasks[taken].pool) {
      rows.push_back(found.row);
    }
  }
  const Array<float> vectors = field.gather(rows);
  const Metric metric = field.store().corpus().metric();
  parallel_for(taken, thread_count(), cancellation, [&](std::size_t index, std::size_t worker) {
    PoolTask& task = tasks[index];
    Cancellation never;  // Only the calling thread, which is worker 0, may check the call's.
    task.picks = pick(task.pool, PoolVectors(metric, vectors, task.first_vector, task.pool.size()),
                      task.count, options, worker == 0 ? cancellation : never);
  });
  return taken;
}

}  // namespace

std::vector<ScoredRow> pick_diverse(std::span<const ScoredRow> pool,
                                    std::span<const double> relevance, const Similarity& similarity,
                                    double diversity, std::size_t count,
                                    Cancellation& cancellation) {
  std::vector<double> redundancy(pool.size(), -std::numeric_limits<double>::infinity());
  std::vector<std::size_t> left(pool.size());
  std::iota(left.begin(), left.end(), 0);
  std::vector<ScoredRow> picks;
  for (auto next = left.begin(); next != left.end();) {
    const std::size_t picked = *next;
    picks.push_back(pool[picked]);
    if (picks.size() == count) {
      break;
    }
    cancellation.check();
    left.erase(next);
    for (const std::size_t i : left) {
      redundancy[i] = std::max(redundancy[i], similarity(i, picked));
    }
    next = std::ranges::max_element(left, {}, [&](std::size_t i) {
      return (1 - diversity) * relevance[i] - diversity * redundancy[i];
    });
  }
  return picks;
}

std::vector<Ranked> diverse_rows(const DenseField& field, Ranker& ranker, std::size_t k,
                                 const QueryOptions& options, Cancellation& cancellation) {
  constexpr std::size_t kCandidatesPerPick = 4;
  k = std::min(k, kMaxRows);
  const std::size_t begin = std::min(options.offset, kMaxRows);
  const std::size_t end = begin + k;
  const std::size_t pool_size = std::min(
      ranker.query().k.value_or(std::max(kDefaultCandidates, kCandidatesPerPick * k)), kMaxRows);
  const std::vector<Ranked> lists = ranker.first(round_up(end, pool_size), pool_size);

  std::vector<PoolTask> tasks;
  for (std::size_t query = 0; query < lists.size(); ++query) {
    const std::span rows(lists[query].rows);
    for (std::size_t first = begin - begin % pool_size; first < std::min(end, rows.size());
         first += pool_size) {
      tasks.push_back({.query = query,
                       .pool = rows.subspan(first, std::min(pool_size, rows.size() - first)),
                       .skipped = begin - std::min(begin, first),
                       .count = end - first});
    }
  }
  const FieldSet::Entry* scored = ranker.scored_field();
  const PickOptions picking{.diversity = options.diversity.value(),
                            .has_distances = ranker.has_distances(),
                            .rescales = scored == nullptr || scored->store.get() != &field};
  for (std::size_t done = 0; done < tasks.size();) {
    done += run_some_pools(field, std::span(tasks).subspan(done), picking, cancellation);
  }

  std::vector<Ranked> pages(lists.size());
  for (const PoolTask& task : tasks) {
    const auto page = std::span(task.picks).subspan(std::min(task.skipped, task.picks.size()));
    pages[task.query].rows.insert(pages[task.query].rows.end(), page.begin(), page.end());
  }
  return pages;
}

}  // namespace nearfield::collection
