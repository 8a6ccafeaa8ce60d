#pragma once

#include "base/errors.h"
#include "compute/device.h"

namespace nearfield::runtime {

/// Whether "auto" trusts a GPU. After three failures in a row it rests: for a second at first, and
/// twice as long each time that it fails again. A view of the process's record; thread-safe.
class Health {
 public:
  explicit Health(const compute::Device& gpu);

  [[nodiscard]] bool is_in_use() const noexcept;

  void succeeded();
  /// Logs a cause the first time that it comes up. A lack of memory is no failure.
  void failed(const DeviceFault& fault);
  /// The GPU could not even give its memory back, so it rests at once.
  void lost(const DeviceFault& fault);

  /// Lets the next call try it again.
  void end_rest() noexcept;

 private:
  struct Record;

  void note(const DeviceFault& fault, unsigned least_streak);

  const compute::Device& gpu_;
  Record& record_;
};

}  // namespace nearfield::runtime
