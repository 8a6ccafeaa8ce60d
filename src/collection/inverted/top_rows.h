#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

namespace nearfield::collection {

struct TopRow {
  float score;
  std::uint32_t row;
};

/// Keeps the k rows of highest score. Among equal scores, the lower row wins.
class TopRows {
 public:
  /// Takes no row that scores below `threshold`.
  TopRows(std::size_t k, float threshold) : k_(k) { raise_cutoff(threshold); }

  /// No score that is below this can enter, even once it is rounded to a float.
  [[nodiscard]] double cutoff() const noexcept { return cutoff_; }

  void offer(TopRow candidate) {
    if (candidate.score < least_score_) {
      return;
    }
    if (heap_.size() == k_) {
      if (!is_better(candidate, heap_.front())) {
        return;
      }
      std::ranges::pop_heap(heap_, is_better);
      heap_.pop_back();
    }
    heap_.push_back(candidate);
    std::ranges::push_heap(heap_, is_better);
    if (heap_.size() == k_) {
      raise_cutoff(heap_.front().score);
    }
  }

  /// Best first.
  [[nodiscard]] std::vector<TopRow> sorted() && {
    std::ranges::sort_heap(heap_, is_better);
    return std::move(heap_);
  }

 private:
  static bool is_better(TopRow a, TopRow b) noexcept {
    return a.score > b.score || (a.score == b.score && a.row < b.row);
  }

  void raise_cutoff(float score) {
    least_score_ = score;
    cutoff_ = std::nextafter(score, -std::numeric_limits<float>::infinity());
  }

  std::size_t k_;
  std::vector<TopRow> heap_;  ///< With the worst at its front.
  float least_score_ = 0;
  double cutoff_ = 0;
};

}  // namespace nearfield::collection
