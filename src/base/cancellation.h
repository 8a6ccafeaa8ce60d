#pragma once

#include <chrono>

#include "nearfield/types.h"

namespace nearfield {

/// Decides when a call must stop early. Belongs to the thread that made the call.
class Cancellation {
 public:
  /// Never stops.
  Cancellation() = default;

  /// `interrupt` must outlive this object. Throws kInvalidArgument for a negative timeout or NaN.
  Cancellation(Timeout timeout, const Interrupt& interrupt);

  /// Throws kTimeout, or whatever the interrupt throws. Costs one reading of the clock.
  void check();

  /// When it was made, if it was given a timeout and an interrupt, even empty ones.
  [[nodiscard]] std::chrono::steady_clock::time_point start() const noexcept { return start_; }

  /// The timeout for a call that is a part of this one.
  [[nodiscard]] Timeout remaining() const;

 private:
  using Clock = std::chrono::steady_clock;

  Timeout timeout_;
  const Interrupt* interrupt_ = nullptr;
  Clock::time_point start_;
  Clock::time_point last_interrupt_;
};

}  // namespace nearfield
