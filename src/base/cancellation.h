#pragma once

#include <chrono>

#include "nearfield/types.h"

namespace nearfield {

/// Stops a call early, on a timeout or an interrupt. Belongs to the thread that made the call.
class Cancellation {
 public:
  /// Never stops.
  Cancellation() = default;

  /// `interrupt` must outlive this object. Throws kInvalidArgument for a negative timeout or NaN.
  Cancellation(Timeout timeout, const Interrupt& interrupt);

  /// Throws kTimeout, or whatever the interrupt throws. Costs one reading of the clock.
  void check();

  /// The time of construction. Zero for a default-constructed Cancellation.
  [[nodiscard]] std::chrono::steady_clock::time_point start() const noexcept { return start_; }

  /// The time that is left, to pass as the timeout of a nested call.
  [[nodiscard]] Timeout remaining() const;

 private:
  using Clock = std::chrono::steady_clock;

  Timeout timeout_;
  const Interrupt* interrupt_ = nullptr;
  Clock::time_point start_;
  Clock::time_point last_interrupt_;
};

}  // namespace nearfield
