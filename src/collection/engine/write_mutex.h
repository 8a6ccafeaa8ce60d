#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>

#include "base/cancellation.h"
#include "base/errors.h"
#include "base/process.h"

namespace nearfield::collection {

/// Lets one thread at a time change a collection. Unlike a plain mutex, a wait for it can be
/// cancelled, and never deadlocks: not in a callback of the holder, and not in a forked child.
class WriteMutex {
 public:
  /// Waits, and returns true; or returns false as soon as `gives_up()`.
  template <class GivesUp>
  [[nodiscard]] bool lock_unless(Cancellation& cancellation, const GivesUp& gives_up) {
    if (is_held_here()) {
      fail(ErrorCode::kBusy,
           "the collection cannot be written from within a callback of another write");
    }
    constexpr std::chrono::milliseconds kWait{1};
    while (!mutex_.try_lock_until(std::chrono::system_clock::now() + kWait)) {
      if (is_held_by_parent()) {
        fail(ErrorCode::kBusy,
             "this process was forked in the middle of a write to the collection");
      }
      if (gives_up()) {
        return false;
      }
      cancellation.check();
    }
    generation_ = fork_generation();
    holder_ = std::this_thread::get_id();
    return true;
  }

  void lock(Cancellation& cancellation) {
    static_cast<void>(lock_unless(cancellation, [] { return false; }));
  }

  void unlock() noexcept {
    holder_ = std::thread::id();
    mutex_.unlock();
  }

  [[nodiscard]] bool is_held_here() const noexcept { return holder_ == std::this_thread::get_id(); }

 private:
  /// Only meaningful while the mutex is held.
  [[nodiscard]] bool is_held_by_parent() const noexcept { return generation_ != fork_generation(); }

  std::timed_mutex mutex_;
  std::atomic<std::thread::id> holder_;
  std::atomic<unsigned> generation_{fork_generation()};
};

}  // namespace nearfield::collection
