#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace nearfield::server {

/// Runs jobs that may block, in order of arrival, on threads that start as they are needed. The
/// queue needs no limit of its own, since a connection has one job at a time. Thread-safe.
class Workers {
 public:
  explicit Workers(std::size_t max_threads) : max_threads_(max_threads) {}
  /// Waits for the jobs.
  ~Workers();

  /// The job must not throw. If this throws, the job will not run.
  void submit(std::function<void()> job);

 private:
  void work();

  const std::size_t max_threads_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::function<void()>> jobs_;
  std::vector<std::thread> threads_;
  std::size_t idle_ = 0;
  bool is_stopping_ = false;
};

}  // namespace nearfield::server
