// What the runtime has measured of a device's speed.
#pragma once

#include <cstddef>

#include "compute/device.h"

namespace nearfield::runtime {

struct Calibration {
  double latency = 0;  ///< The seconds of the smallest scan, until the host has its results.
  double pace = 1;  ///< The measured time of larger scans, divided by what Device::speeds predicts.

  [[nodiscard]] double seconds(double predicted) const noexcept {
    return latency + pace * predicted;
  }
};

/// The first call for a device times a few small scans on it.
[[nodiscard]] Calibration calibration(compute::Device& device);

/// Multiply-adds per second in large scans of this storage: a moving average of what note_scan was
/// told, starting from Device::speeds.
[[nodiscard]] double scan_rate(const compute::Device& device, Storage storage);
void note_scan(const compute::Device& device, Storage storage, double terms, double seconds);

}  // namespace nearfield::runtime
