#pragma once

#include <cstddef>

#include "backends/gpu/backend.h"
#include "backends/gpu/platform/runtime.h"
#include "backends/gpu/views.h"
#include "compute/device.h"

namespace nearfield::gpu {

/// How much work one kernel launch may have. On a GPU that drives a display, the driver's watchdog
/// kills a kernel after a few seconds, and the process's context with it. So work that takes more
/// than one pass over the GPU's memory is cut into several launches there.
///
/// Each function returns how many of `count` items one launch may take: at least 1, and all of
/// them on a GPU without a watchdog.
class LaunchLimit {
 public:
  LaunchLimit(const platform::Capabilities& capabilities, const Tuning& tuning);

  /// The limit for items that each score up to `rows` rows of the table directly.
  [[nodiscard]] std::size_t scoring(std::size_t count, const TableView& table,
                                    std::size_t rows) const noexcept;

  /// The limit for tiles of the table, each multiplied with `queries` queries.
  [[nodiscard]] std::size_t multiplying(std::size_t count, const TableView& table,
                                        std::size_t queries) const noexcept;

 private:
  [[nodiscard]] std::size_t fitting(std::size_t count, double seconds_each) const noexcept;

  compute::Speeds speeds_;
  double most_seconds_;
};

}  // namespace nearfield::gpu
