#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>

namespace nearfield::compute {

inline constexpr std::size_t kNoLimit = SIZE_MAX;

/// Counts the bytes that are held of one device, and keeps them within a limit. Thread-safe.
class Budget {
 public:
  [[nodiscard]] std::size_t limit() const noexcept { return limit_; }
  void set_limit(std::size_t bytes) noexcept { limit_ = bytes; }

  [[nodiscard]] std::size_t held() const noexcept { return held_; }
  [[nodiscard]] std::size_t peak() const noexcept { return peak_; }
  void reset_peak() noexcept { peak_ = held_.load(); }

  /// Counts bytes before they are acquired. Throws DeviceFault if they would exceed the limit.
  void reserve(std::size_t bytes);
  /// Updates the peak, once the reserved bytes have been acquired.
  void confirm() noexcept;
  void give_back(std::size_t bytes) noexcept { held_ -= bytes; }

  /// The most that could be held: the limit, unless the device has less. `free_bytes` asks the
  /// device, which is slow, so its answer is cached briefly.
  [[nodiscard]] std::size_t capacity(const std::function<std::size_t()>& free_bytes) noexcept;
  void forget_capacity() noexcept { known_until_ = Clock::time_point(); }

 private:
  using Clock = std::chrono::steady_clock;

  std::atomic<std::size_t> limit_{kNoLimit};
  std::atomic<std::size_t> held_{0};
  std::atomic<std::size_t> peak_{0};
  std::atomic<std::size_t> device_capacity_{kNoLimit};
  std::atomic<Clock::time_point> known_until_{};
};

/// Raises `peak` to at least `value`.
void raise_peak(std::atomic<std::size_t>& peak, std::size_t value) noexcept;

}  // namespace nearfield::compute
