#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>

#include "base/cancellation.h"
#include "base/errors.h"
#include "base/process.h"

namespace nearfield::collection {

/// Lets one thread at a time change a collection. Unlike a plain mutex, a wait for it can be
/// cancelled, and never deadlocks: not in a callback of the holder, and not in a forked child.
class WriteMutex {
 public:
  /// In a child that was forked in the middle of changes, `repair` is called before the first lock.
  /// If it is empty, locking throws there.
  explicit WriteMutex(std::function<void()> repair = {}) : repair_(std::move(repair)) {}

  /// Waits, and returns true; or returns false as soon as `gives_up()`.
  template <class GivesUp>
  [[nodiscard]] bool lock_unless(Cancellation& cancellation, const GivesUp& gives_up) {
    refuse_callback();
    recover_from_fork();
    constexpr std::chrono::milliseconds kWait{1};
    while (!mutex_.try_lock_until(std::chrono::system_clock::now() + kWait)) {
      if (gives_up()) {
        return false;
      }
      cancellation.check();
    }
    holder_ = own_ticket();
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
    holder_ = 0;
    mutex_.unlock();
  }

  [[nodiscard]] bool is_held_here() const noexcept { return holder_ == own_ticket(); }

  void refuse_callback() const {
    if (is_held_here()) {
      fail(ErrorCode::kBusy,
           "the collection cannot be written from within a callback of another write");
    }
  }

 private:
  /// Unlike a thread's id, it is never used again, as by a new thread of a forked child.
  [[nodiscard]] static std::uint64_t own_ticket() noexcept {
    static constinit std::atomic<std::uint64_t> issued{0};
    thread_local const std::uint64_t ticket = ++issued;
    return ticket;
  }

  void recover_from_fork() {
    if (generation_ == fork_generation()) {
      return;
    }
    const std::scoped_lock lock(fork_safe_mutex(this));
    if (generation_ != fork_generation()) {
      if (has_changes_ && !repair_) {
        fail(ErrorCode::kBusy,
             "this process was forked in the middle of a write to the collection");
      }
      if (has_changes_.exchange(false)) {
        repair_();
      }
      std::construct_at(&mutex_);
      holder_ = 0;
      generation_ = fork_generation();
    }
  }

  std::function<void()> repair_;
  std::timed_mutex mutex_;
  std::atomic<std::uint64_t> holder_{0};
  std::atomic<bool> has_changes_{false};
  std::atomic<unsigned> generation_{fork_generation()};
};

}  // namespace nearfield::collection
