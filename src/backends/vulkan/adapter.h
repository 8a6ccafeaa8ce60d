#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "backends/vulkan/api.h"
#include "backends/vulkan/visibility.h"
#include "nearfield/devices.h"

namespace nearfield::vulkan {

/// A physical device, and what can be learned about it without starting it.
struct Adapter {
  explicit Adapter(VkPhysicalDevice device);

  /// The feature that it lacks, such as "64-bit integers"; empty if it can be used. If not empty,
  /// only `info.name`, `type` and the vendor are sure to be set.
  std::string lack;
  /// The setting of an environment variable that hides it; empty if none does.
  std::string hidden_by;
  GpuIdentity identity;

  VkPhysicalDevice handle;
  VkPhysicalDeviceType type;
  DeviceInfo info;                      ///< Without the id and the free memory.
  std::vector<const char*> extensions;  ///< The device extensions to enable.
  std::uint32_t queue_family = 0;
  std::uint32_t subgroup_size = 0;
  std::uint32_t least_subgroup_size = 0;  ///< A compiler may choose a size for each shader.
  std::size_t largest_allocation = 0;
  std::size_t most_allocations = 0;
  std::uint32_t timestamp_bits = 0;
  double seconds_per_tick = 0;
  bool tells_budget = false;

  [[nodiscard]] bool is_software() const noexcept { return type == VK_PHYSICAL_DEVICE_TYPE_CPU; }
  [[nodiscard]] bool has_unified_memory() const noexcept {
    return is_software() || type == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
  }
};

/// The features that the shaders need, as a pNext chain that starts at `core`.
struct Features {
  Features();
  Features(const Features&) = delete;
  Features& operator=(const Features&) = delete;

  VkPhysicalDeviceVulkan12Features later;
  VkPhysicalDeviceFeatures2 core;
};

/// Every physical device: discrete GPUs first, and software last.
[[nodiscard]] std::vector<Adapter> list_adapters();

}  // namespace nearfield::vulkan
