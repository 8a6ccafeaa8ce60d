#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>

namespace nearfield::runtime {

/// Counts values in eight buckets for each power of two. Thread-safe.
class Histogram {
 public:
  void add(std::uint64_t value) noexcept {
    const auto shift = static_cast<std::size_t>(std::bit_width(value >> (kBits + 1)));
    counts_[(shift << kBits) + (value >> shift)].fetch_add(1, std::memory_order_relaxed);
  }

  [[nodiscard]] std::uint64_t count() const noexcept {
    std::uint64_t sum = 0;
    for (const auto& count : counts_) {
      sum += count;
    }
    return sum;
  }

  /// The quantile at `share`, as the midpoint of its bucket; 0 without values.
  [[nodiscard]] double quantile(double share) const noexcept {
    double left = share * static_cast<double>(count());
    for (std::size_t bucket = 0; bucket < counts_.size() && left > 0; ++bucket) {
      left -= static_cast<double>(counts_[bucket]);
      if (left <= 0) {
        const std::size_t shift = std::max<std::size_t>(bucket >> kBits, 1) - 1;
        return std::ldexp(static_cast<double>(bucket - (shift << kBits)) + 0.5,
                          static_cast<int>(shift));
      }
    }
    return 0;
  }

  void clear() noexcept {
    for (auto& count : counts_) {
      count = 0;
    }
  }

 private:
  static constexpr std::size_t kBits = 3;

  std::array<std::atomic<std::uint64_t>, (65 - kBits) << kBits> counts_{};
};

}  // namespace nearfield::runtime
