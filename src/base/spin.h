// Spin-waiting, for waits that are shorter than a sleep and a wake-up.
#pragma once

#include <atomic>
#include <thread>

namespace nearfield {

/// Tells the processor that this thread is only waiting.
inline void relax() noexcept {
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// A lock for critical sections that usually take well under a microsecond.
class SpinLock {
 public:
  void lock() noexcept {
    while (held_.exchange(true, std::memory_order_acquire)) {
      for (unsigned spins = 0; held_.load(std::memory_order_relaxed); ++spins) {
        if (spins < kSpinsBeforeYielding) {
          relax();
        } else {
          std::this_thread::yield();  // The holder may need this core.
        }
      }
    }
  }

  void unlock() noexcept { held_.store(false, std::memory_order_release); }

 private:
  static constexpr unsigned kSpinsBeforeYielding = 128;

  std::atomic<bool> held_{false};
};

}  // namespace nearfield
