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
  /// Starts the first of `devices` that will. Failing that, returns one that only lacks memory, as
  /// it may have room later, or else null.
  [[nodiscard]] compute::Device* start_first(const std::vector<compute::Device*>& devices);

  /// Why the last call passed over some devices; empty if it did not.
  [[nodiscard]] const std::string& refusals() const noexcept { return refusals_; }

 private:
  void note_refusal(const compute::Device& device);

  /// The GPUs that are failing or reserved. Vulkan would start one all the same, as a compute mode
  /// does not bind it.
  std::vector<DeviceInfo> refused_;
  std::string refusals_;
};

/// Whether `info` is Vulkan's view of the GPU that `earlier` describes.
[[nodiscard]] bool repeats(const DeviceInfo& info, const DeviceInfo& earlier);

}  // namespace nearfield::runtime
