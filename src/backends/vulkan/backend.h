#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "compute/device.h"

namespace nearfield::vulkan {

/// Settings that change only speed and the last bits of a score. Tests vary them to reach, with one
/// driver and small inputs, the paths that other devices and large inputs take.
struct Tuning {
  /// Read uploads where the host has put them, if the device shares the host's memory.
  bool uses_unified_memory = true;
  /// Shape the work as for a GPU, even on a software driver.
  bool acts_as_hardware = false;
  /// The scratch size above which an operation takes its queries in parts.
  std::size_t scratch_bytes = std::size_t{256} << 20;
  /// The most bytes that one submission reads on a discrete GPU. Drivers reset a GPU that seems to
  /// hang.
  std::size_t submission_bytes = std::size_t{64} << 30;
  /// An upper limit on the size of a block of rows, besides the device's own.
  std::size_t largest_allocation = compute::kNoLimit;
};

/// Finds the devices, without starting any. Never throws: if there is none, it gives the reason.
[[nodiscard]] compute::Discovery discover();

/// Makes another Device for the best one that discover finds, with an allocator of its own.
[[nodiscard]] std::unique_ptr<compute::Device> make_device(std::string id, const Tuning& tuning);

/// Turns on Khronos's validation layer, which must be installed, with its checks of
/// synchronisation. Call it before anything else here. `report` may be called on any thread.
void validate(std::function<void(std::string_view message)> report);

}  // namespace nearfield::vulkan
