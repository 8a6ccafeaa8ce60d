#pragma once

#include "base/errors.h"
#include "compute/device.h"

namespace nearfield::runtime {

/// A circuit breaker that decides whether "auto" uses a GPU. Three faults in a row disable it for a
/// back-off period: a second at first, and doubled each time that it fails again. All Health
/// objects for one GPU share their state. Thread-safe.
class Health {
 public:
  explicit Health(const compute::Device& gpu);

  [[nodiscard]] bool is_in_use() const noexcept;

  void succeeded();
  /// Counts a fault, and logs each distinct cause once. Running out of memory is logged but not
  /// counted.
  void failed(const DeviceFault& fault);
  /// Disables the GPU at once, since even copying its rows back to the host failed.
  void lost(const DeviceFault& fault);

  /// Ends the back-off period, so that the next call tries the GPU again.
  void end_back_off() noexcept;

 private:
  struct Shared;

  void note(const DeviceFault& fault, unsigned least_streak);

  const compute::Device& gpu_;
  Shared& shared_;
};

}  // namespace nearfield::runtime
