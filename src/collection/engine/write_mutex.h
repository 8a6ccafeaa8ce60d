#pragma once

#include <atomic>
#include <chrono>
#include <memory>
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
    recover_from_fork();
    refuse_callback();
    constexpr std::chrono::milliseconds kWait{1};
    while (!mutex_.try_lock_until(std::chrono::system_clock::now() + kWait)) {
      if (gives_up()) {
        return false;
      }
      cancellation.check();
    }
    holder_ = std::this_thread::get_id();
    return true;
  }

  void lock(Cancellation& cancellation) {
    static_cast<void>(lock_unless(cancellation, [] { return false; }));
  }

  /// The holder calls this before it changes anything in place. Until then, a forked child may take
  /// the mutex from it.
  void begin_changes() noexcept { has_changes_ = true; }

  void unlock() noexcept {
    has_changes_ = false;
    holder_ = std::thread::id();
    mutex_.unlock();
  }

  [[nodiscard]] bool is_held_here() const noexcept {
    return holder_ == std::this_thread::get_id() &&
           (has_changes_ || generation_ == fork_generation());
  }

  void refuse_callback() const {
    if (is_held_here()) {
      fail(ErrorCode::kBusy,
           "the collection cannot be written from within a callback of another write");
    }
  }

 private:
  void recover_from_fork() {
    if (generation_ == fork_generation()) {
      return;
    }
    const std::scoped_lock lock(fork_safe_mutex(this));
    if (generation_ != fork_generation()) {
      if (has_changes_) {
        fail(ErrorCode::kBusy,
             "this process was forked in the middle of a write to the collection");
      }
      std::construct_at(&mutex_);
      holder_ = std::thread::id();
      generation_ = fork_generation();
    }
  }

  std::timed_mutex mutex_;
  std::atomic<std::thread::id> holder_;
  std::atomic<bool> has_changes_{false};
  std::atomic<unsigned> generation_{fork_generation()};
};

}  // namespace nearfield::collection
