#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "compute/device.h"
#include "nearfield/types.h"

namespace nearfield::runtime {

/// What a `device` argument has resolved to, and why.
struct DeviceChoice {
  std::vector<compute::Device*> devices{};  ///< One for each shard. They may repeat.
  std::string reason{};
  /// Whether "auto" chose a GPU, so that rows and calls may go to the CPU instead.
  bool is_auto_gpu = false;

  /// The ids, with commas between them.
  [[nodiscard]] std::string name() const;

  /// The device for a call's arrays: the GPU at `location` if it is listed, else the first that
  /// takes device arrays, else the first.
  [[nodiscard]] compute::Device& front(Location location = {}) const noexcept;
};

/// Resolves a `device` argument, and starts the devices. "auto" and a back end's bare name prefer
/// the GPU that holds `input`, and then the calling thread's current one. Throws kInvalidArgument
/// for an unknown name, and kDeviceError for a device that is missing or will not start.
[[nodiscard]] DeviceChoice choose_devices(std::string_view names, Location input = {});

/// The device that "auto" takes on this thread for host input, if NEARFIELD_DEVICE is not set.
[[nodiscard]] DeviceChoice best_device();

/// Leaves out each device that is the same GPU as an earlier one.
[[nodiscard]] std::vector<DeviceInfo> without_repeats(const std::vector<DeviceInfo>& devices);

/// The devices that have been discovered so far, and the CPU.
[[nodiscard]] std::vector<compute::Device*> known_devices();

/// Sets the limit of every device but the CPU, including those that are discovered later.
void set_memory_limit(std::size_t bytes);

/// Never touches a GPU.
[[nodiscard]] compute::Device& cpu_device();

/// The device that reads arrays at `location` in place. Throws kDeviceError.
[[nodiscard]] compute::Device& device_at(Location location);

/// Makes a device reachable by its id, and by its location if no other device is there. "auto"
/// never chooses it for host input, and devices() does not list it. For tests.
compute::Device& add_device(std::unique_ptr<compute::Device> device);

/// Makes "auto" take this device for any input, or choose as usual if it is null. For tests.
void prefer_device(compute::Device* device) noexcept;

}  // namespace nearfield::runtime
