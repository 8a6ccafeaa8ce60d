#include "base/background.h"

#include <chrono>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <thread>

namespace nearfield {
namespace {

struct Stopped {};

constinit std::atomic<bool> are_threads_held{false};
constinit thread_local const BackgroundThread* own_thread = nullptr;

struct BackgroundThreads {
  std::atomic<unsigned> running{0};
  std::atomic<bool> is_exiting{false};
};

/// No thread may use a device while the process tears it down. The wait has a limit, since Windows
/// kills the threads before it tells a library.
void stop_all_threads() {
  auto& threads = per_process<BackgroundThreads>();
  threads.is_exiting = true;
  const auto limit = std::chrono::steady_clock::now() + std::chrono::seconds(10);
  while (threads.running > 0 && std::chrono::steady_clock::now() < limit) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace

void hold_background_threads(bool holds) noexcept { are_threads_held = holds; }

void BackgroundThread::wake() noexcept {
  [[maybe_unused]] static const int registered = std::atexit(stop_all_threads);
  auto& threads = per_process<BackgroundThreads>();
  std::unique_lock lock(fork_safe_mutex(this));
  is_wanted_ = true;
  if (is_running() || is_stopped_ || are_threads_held) {
    return;
  }
  running_in_ = fork_generation() + 1;
  lock.unlock();
  ++threads.running;
  try {
    std::thread([this, &threads] {
      run();
      --threads.running;
    }).detach();
  } catch (const std::exception&) {  // The next call tries again.
    --threads.running;
    lock.lock();
    running_in_ = 0;
  }
}

void BackgroundThread::run() noexcept {
  own_thread = this;
  const Interrupt interrupt = [this] {
    if (is_stopped_ || per_process<BackgroundThreads>().is_exiting) {
      throw Stopped();
    }
  };
  std::unique_lock lock(fork_safe_mutex(this));
  while (std::exchange(is_wanted_, false)) {
    lock.unlock();
    try {
      interrupt();
      work_(interrupt);
    } catch (...) {  // NOLINT(bugprone-empty-catch)
    }
    lock.lock();
  }
  running_in_ = 0;  // This object may be gone after the unlock.
}

void BackgroundThread::stop() noexcept {
  std::unique_lock lock(fork_safe_mutex(this));
  is_stopped_ = true;
  while (is_running() && own_thread != this) {
    lock.unlock();
    std::this_thread::sleep_for(std::chrono::microseconds(200));
    lock.lock();
  }
}

}  // namespace nearfield
