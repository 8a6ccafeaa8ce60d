// Cuts an operation into tasks for parallel_for: long enough to be worth a thread, short enough to
// share out evenly and to be cancelled soon.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>

#include "base/cancellation.h"
#include "base/parallel.h"
#include "base/portable.h"

namespace nearfield::cpu {

/// The half-open range [first, last).
struct Range {
  std::size_t first = 0;
  std::size_t last = 0;

  [[nodiscard]] std::size_t size() const noexcept { return last - first; }
};

/// The numbers below `count`, in pieces of `step`.
struct Split {
  std::size_t count = 1;
  std::size_t step = 1;

  /// As few pieces as possible, of about equal size and at most `most`.
  [[nodiscard]] static Split evenly(std::size_t count, std::size_t most) noexcept;

  [[nodiscard]] std::size_t size() const noexcept { return ceil_div(count, step); }
  [[nodiscard]] Range operator[](std::size_t piece) const noexcept {
    return {.first = piece * step, .last = std::min(count, (piece + 1) * step)};
  }
};

/// Work on every pair of a query and an item, such as a row or a column.
struct Work {
  std::size_t queries = 1;
  std::size_t items = 1;
  std::size_t pair_cost = 1;  ///< In bytes that could be read in the same time.
  std::size_t sharing = 1;    ///< How many queries gain by passing over the same items together.
};

/// A task for each piece of the queries with each piece of the items.
class Tasks {
 public:
  explicit Tasks(const Work& work);
  Tasks(Split queries, Split items);

  /// The most threads that `run` uses.
  [[nodiscard]] std::size_t workers() const noexcept { return workers_; }

  /// Calls `body(queries, items, worker)`. Pieces of the items come in a scattered order, so that
  /// the best so far is a good threshold for the rest even if they are sorted from worst to best.
  template <class Body>
  void run(Cancellation& cancellation, const Body& body) const {
    const std::size_t pieces = items_.size();
    const auto task = [&](std::size_t index, std::size_t worker) {
      body(queries_[index / pieces], items_[index % pieces * leap_ % pieces], worker);
    };
    parallel_for(queries_.size() * pieces, workers_, cancellation, std::cref(task));
  }

 private:
  void schedule();

  Split queries_;
  Split items_;
  std::size_t workers_ = 1;
  std::size_t leap_ = 1;  ///< From one piece of the items to the next; coprime with their number.
};

}  // namespace nearfield::cpu
