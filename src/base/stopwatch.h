#pragma once

#include <chrono>

namespace nearfield {

class Stopwatch {
 public:
  /// The time since construction.
  [[nodiscard]] double seconds() const noexcept {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace nearfield
