// Chooses among the devices that the back ends have found.
#pragma once

#include <string>
#include <vector>

#include "compute/device.h"

namespace nearfield::runtime {

/// A back end's devices that are not hidden, in the order in which they are tried: the calling
/// thread's current GPU, and then the others, best first.
[[nodiscard]] std::vector<compute::Device*> visible_devices(const compute::Discovery& found);

/// Explains a back end that has no visible devices, or none but software drivers.
[[nodiscard]] std::string why_no_hardware(const compute::Discovery& found);

/// One attempt to find a device that starts, among those of one or more back ends.
class DeviceSearch {
 public:
  /// Starts and returns the first of `devices` that can start. Failing that, returns one that only
  /// lacks memory, as it may have room later, or else null.
  [[nodiscard]] compute::Device* start_first(const std::vector<compute::Device*>& devices);

  /// Why the last start_first skipped some devices; empty if it skipped none.
  [[nodiscard]] const std::string& refusals() const noexcept { return refusals_; }

 private:
  void note_refusal(const compute::Device& device);

  /// The GPUs that are failing or reserved. They are skipped under Vulkan too, which would
  /// otherwise ignore CUDA's exclusive compute mode.
  std::vector<DeviceInfo> refused_;
  std::string refusals_;
};

/// Whether `info` is Vulkan's view of the GPU that `earlier` describes.
[[nodiscard]] bool repeats(const DeviceInfo& info, const DeviceInfo& earlier);

}  // namespace nearfield::runtime
