// The bytes of a collection's file that stand for its locks. See docs/reference/file-format.md.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <thread>

namespace nearfield::store {

inline constexpr std::uint64_t kPresenceLock = std::uint64_t{1} << 62;
inline constexpr std::uint64_t kTurnstileLock = kPresenceLock + 1;
inline constexpr std::uint64_t kCommitLock = kPresenceLock + 2;
inline constexpr std::uint64_t kLinkingLock = kPresenceLock + 3;
inline constexpr std::uint64_t kCompactionLock = kPresenceLock + 4;

/// Spaces out the attempts at a lock. Waiting in the kernel could not be cancelled.
class Backoff {
 public:
  void sleep() {
    std::this_thread::sleep_for(delay_);
    delay_ = std::min(delay_ + delay_ / 2, std::chrono::microseconds(2000));
  }

 private:
  std::chrono::microseconds delay_{50};
};

}  // namespace nearfield::store
