// The thread pool. A caller posts a job with a number of worker slots, or *seats*, and starts on
// its tasks. Idle threads of the pool take the seats and draw tasks from the same counter. Nothing
// waits for a seat to be taken, so a pool that is busy, or could not start its threads, only makes
// a job slower.
#include "base/parallel.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "base/process.h"
#include "base/spin.h"

namespace nearfield {
namespace {

using Body = std::function<void(std::size_t task, std::size_t worker)>;

/// A condition variable that spins before it sleeps, since parallel steps tend to follow each other
/// closely. The condition must read only sequentially consistent atomics.
class WaitingRoom {
 public:
  template <class Condition>
  void wait_until(const Condition& holds) {
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    while (!holds()) {
      if (std::chrono::steady_clock::now() >= deadline) {
        std::unique_lock lock(mutex_);
        ++sleepers_;
        woken_.wait(lock, holds);
        --sleepers_;
        return;
      }
      relax();
    }
  }

  /// Call these after making a condition true.
  void wake_one() {
    if (has_sleepers()) {
      woken_.notify_one();
    }
  }
  void wake_all() {
    if (has_sleepers()) {
      woken_.notify_all();
    }
  }

 private:
  static constexpr std::chrono::microseconds kSpinTime{100};

  bool has_sleepers() {
    if (sleepers_ == 0) {
      return false;
    }
    // A thread that has just found its condition false holds the mutex until it is asleep.
    const std::scoped_lock lock(mutex_);
    return true;
  }

  std::mutex mutex_;
  std::condition_variable woken_;
  std::atomic<std::size_t> sleepers_{0};
};

/// One call of parallel_for. It lives on the caller's stack.
struct Job {
  const Body& body;
  std::size_t tasks;
  std::size_t workers;
  std::size_t seated = 1;               ///< The caller is worker 0. Guarded by the pool's lock.
  std::atomic<std::size_t> helpers{0};  ///< Pool threads that are still working on this job.
  std::atomic<std::size_t> next_task{0};
  std::atomic<bool> failed{false};
  std::exception_ptr failure{};

  /// Runs tasks until there are none left to start.
  void work(std::size_t worker, Cancellation& cancellation) noexcept {
    try {
      for (std::size_t task = next_task++; task < tasks && !failed; task = next_task++) {
        cancellation.check();
        body(task, worker);
      }
    } catch (...) {
      if (!failed.exchange(true)) {
        failure = std::current_exception();
      }
    }
  }
};

class Pool {
 public:
  /// Returns once no thread of the pool refers to `job`.
  void run(Job& job, Cancellation& cancellation) {
    grow_to(job.workers - 1);
    post(job);
    job.work(0, cancellation);
    withdraw(job);
    callers_.wait_until([&] { return job.helpers == 0; });
  }

 private:
  struct Seat {
    Job* job = nullptr;
    std::size_t worker = 0;
  };

  void grow_to(std::size_t threads) {
    if (threads_ >= threads) {
      return;
    }
    const std::scoped_lock lock(growth_mutex_);
    try {
      for (; threads_ < threads; ++threads_) {
        std::thread([this] { serve(); }).detach();
      }
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads will do.
    }
  }

  void post(Job& job) {
    {
      const std::scoped_lock lock(lock_);
      open_jobs_.push_back(&job);
      has_seats_ = true;
    }
    idle_.wake_one();
  }

  void withdraw(Job& job) {
    const std::scoped_lock lock(lock_);
    close(job);
  }

  /// The caller holds `lock_`.
  void close(Job& job) {
    std::erase(open_jobs_, &job);
    has_seats_ = !open_jobs_.empty();
  }

  /// A seat at the oldest open job, if there still is one.
  Seat take_seat() {
    const std::scoped_lock lock(lock_);
    if (open_jobs_.empty()) {
      return {};
    }
    Job& job = *open_jobs_.front();
    const Seat seat{.job = &job, .worker = job.seated++};
    ++job.helpers;
    if (job.seated == job.workers) {
      close(job);
    }
    return seat;
  }

  [[noreturn]] void serve() {
    Cancellation never;
    while (true) {
      idle_.wait_until([&] { return has_seats_.load(); });
      const Seat seat = take_seat();
      if (seat.job == nullptr) {
        continue;
      }
      // Each thread wakes two more, so that the caller pays for only one system call.
      if (has_seats_) {
        idle_.wake_one();
        idle_.wake_one();
      }
      seat.job->work(seat.worker, never);
      if (--seat.job->helpers == 0) {  // The job may be gone from here on.
        callers_.wake_all();
      }
    }
  }

  std::mutex growth_mutex_;
  std::atomic<std::size_t> threads_{0};

  SpinLock lock_;
  std::vector<Job*> open_jobs_;
  std::atomic<bool> has_seats_{false};

  WaitingRoom idle_;
  WaitingRoom callers_;
};

}  // namespace

void parallel_for(std::size_t tasks, std::size_t workers, Cancellation& cancellation,
                  const Body& body) {
  if (tasks <= 1 || workers <= 1) {
    for (std::size_t task = 0; task < tasks; ++task) {
      cancellation.check();
      body(task, 0);
    }
    return;
  }
  cancellation.check();  // The pool may take every task, leaving the caller no other check.
  Job job{.body = body, .tasks = tasks, .workers = std::min({tasks, workers, thread_count()})};
  if (job.workers == 1) {
    job.work(0, cancellation);
  } else {
    per_process<Pool>().run(job, cancellation);
  }
  if (job.failure) {
    std::rethrow_exception(job.failure);
  }
}

}  // namespace nearfield
