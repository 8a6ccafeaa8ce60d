#pragma once

#include <atomic>
#include <functional>
#include <utility>

#include "base/cancellation.h"
#include "base/process.h"

namespace nearfield {

/// Runs one function on a thread of its own, which exists only while the function runs. The process
/// cancels it as it exits. A forked child starts its own. Thread-safe.
class BackgroundThread {
 public:
  /// Is given an interrupt, which throws once the work is to stop. Whatever it throws is dropped.
  using Work = std::function<void(const Interrupt&)>;

  explicit BackgroundThread(Work work) : work_(std::move(work)) {}
  BackgroundThread(const BackgroundThread&) = delete;
  BackgroundThread& operator=(const BackgroundThread&) = delete;
  ~BackgroundThread() { stop(); }

  /// Has the work start after this call: at once, or again when it has ended.
  void wake() noexcept;
  /// Cancels the work for good, and waits for it, unless the work itself calls this.
  void stop() noexcept;

 private:
  void run() noexcept;
  /// Needs the lock.
  [[nodiscard]] bool is_running() const noexcept { return running_in_ == fork_generation() + 1; }

  Work work_;
  std::atomic<bool> is_stopped_{false};
  /// These two are guarded by fork_safe_mutex(this).
  bool is_wanted_ = false;
  unsigned running_in_ = 0;  ///< One more than the fork generation in which it runs, or 0.
};

/// For tests: while it is set, `wake` starts no thread, so that work is done only when it is asked
/// for.
void hold_background_threads(bool holds) noexcept;

}  // namespace nearfield
