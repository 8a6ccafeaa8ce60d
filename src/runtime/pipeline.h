#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <functional>
#include <optional>
#include <utility>

#include "runtime/call.h"

namespace nearfield::runtime {

/// Runs a call's work in steps, double-buffered if they may overlap: every other step then runs on
/// a second lane, so that one step's transfers and host work overlap the other's kernels.
class Pipeline {
 public:
  /// Called, in order, once the items before `end` are done and their host outputs delivered.
  using Done = std::function<void(std::size_t end)>;

  /// Steps may overlap if they write only to the host.
  Pipeline(Call& call, bool may_overlap, Done done = {})
      : first_(call), may_overlap_(may_overlap && call.on_gpu()), done_(std::move(done)) {}
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  ~Pipeline();

  /// Calls `enqueue(call, first, count)` for each step, inside a Call::Step. It waits for an
  /// earlier step only to reuse its staging memory or to report it done.
  template <class Enqueue>
  void run(std::size_t items, std::size_t step, const Enqueue& enqueue) {
    if (may_overlap_ && items > step) {
      open_second_lane();
    }
    for (std::size_t first = 0; first < items; first += step) {
      first_.cancellation().check();
      Call& call = second_ && turn_ == 1 ? *second_ : first_;
      const std::size_t passed = std::exchange(ends_[turn_], std::min(items, first + step));
      if (passed > 0 && (done_ || call.is_staged())) {
        call.finish();
      }
      // With one lane nothing would overlap, so report before enqueuing rather than after.
      report(second_ ? 0 : passed);
      {
        const Call::Step scope(call);
        enqueue(call, first, ends_[turn_] - first);
      }
      report(second_ ? passed : 0);
      turn_ = second_ ? 1 - turn_ : 0;
    }
  }

  /// Waits for the second lane, and for the first too if there is a Done callback.
  void finish();

 private:
  void open_second_lane();
  void report(std::size_t end) const {
    if (done_ && end > 0) {
      done_(end);
    }
  }

  Call& first_;
  bool may_overlap_;
  Done done_;
  std::optional<Call> second_;
  std::array<std::size_t, 2> ends_{};  ///< Where each lane's last step ends.
  std::size_t turn_ = 0;
};

}  // namespace nearfield::runtime
