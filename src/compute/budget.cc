#include "compute/budget.h"

#include <algorithm>

#include "base/errors.h"

namespace nearfield::compute {

void Budget::reserve(std::size_t bytes) {
  std::size_t held = held_;
  do {
    if (const std::size_t limit = limit_; held + bytes > limit) {
      throw DeviceFault(ErrorCode::kOutOfMemory, "cannot allocate ", bytes,
                        " bytes of device memory: ", held, " are in use, and memory_limit is ",
                        limit);
    }
  } while (!held_.compare_exchange_weak(held, held + bytes));
}

void Budget::confirm() noexcept { raise_peak(peak_, held_); }

std::size_t Budget::capacity(const std::function<std::size_t()>& free_bytes) noexcept {
  using std::chrono_literals::operator""ms;
  if (const auto now = Clock::now(); now >= known_until_.load()) {
    try {
      const std::size_t free = free_bytes();
      const std::size_t held = held_;
      device_capacity_ = held + std::min(free, kNoLimit - held);
      known_until_ = now + 100ms;
    } catch (...) {
      // A GPU that is too full to start cannot report, and is slow to fail: cache for longer.
      device_capacity_ = held_.load();
      known_until_ = now + 5000ms;
    }
  }
  return std::min(limit_.load(), device_capacity_.load());
}

void raise_peak(std::atomic<std::size_t>& peak, std::size_t value) noexcept {
  for (std::size_t seen = peak; seen < value && !peak.compare_exchange_weak(seen, value);) {
  }
}

}  // namespace nearfield::compute
