#pragma once

#include <atomic>
#include <cstddef>
#include <utility>

namespace nearfield::server {

/// An amount that connections share, such as bytes of memory. Thread-safe.
class Quota {
 public:
  /// A part of a quota, which is given back on destruction. For one thread at a time.
  class Share {
   public:
    explicit Share(Quota& quota) : quota_(quota) {}
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share() { release(); }

    /// Returns false, and stays as it is, if the other shares have used up the quota. The total can
    /// thus pass the limit, so that nothing is too large ever to get its turn.
    [[nodiscard]] bool try_grow_to(std::size_t amount) noexcept {
      if (amount <= amount_) {
        return true;
      }
      std::size_t used = quota_.used_.load();
      while (used - amount_ < quota_.limit_) {
        if (quota_.used_.compare_exchange_weak(used, used - amount_ + amount)) {
          amount_ = amount;
          return true;
        }
      }
      return false;
    }

    void release() noexcept {
      if (amount_ != 0) {
        quota_.used_ -= std::exchange(amount_, 0);
      }
    }

   private:
    Quota& quota_;
    std::size_t amount_ = 0;
  };

  explicit Quota(std::size_t limit) : limit_(limit) {}

  [[nodiscard]] std::size_t limit() const noexcept { return limit_; }
  [[nodiscard]] std::size_t used() const noexcept { return used_; }

 private:
  const std::size_t limit_;
  std::atomic<std::size_t> used_{0};
};

}  // namespace nearfield::server
