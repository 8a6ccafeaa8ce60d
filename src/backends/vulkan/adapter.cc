#include "backends/vulkan/adapter.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <span>
#include <utility>

#include "backends/vulkan/shaders.h"
#include "base/errors.h"
#include "base/uuid.h"

namespace nearfield::vulkan {
namespace {

constexpr const char* kPortabilitySubset = "VK_KHR_portability_subset";

/// A pNext chain that starts at `core`. The links for extensions are there if the device has them.
struct Properties {
  Properties(VkPhysicalDevice device, const std::vector<VkExtensionProperties>& extensions) {
    const auto link = [&](auto& properties) {
      properties.pNext = std::exchange(core.pNext, &properties);
    };
    link(of_1_1);
    link(of_1_2);
    if (lists(extensions, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME)) {
      link(sizes);
    }
    if (lists(extensions, VK_EXT_PCI_BUS_INFO_EXTENSION_NAME)) {
      link(bus);
    }
    api().vkGetPhysicalDeviceProperties2(device, &core);
  }

  VkPhysicalDeviceProperties2 core{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  VkPhysicalDeviceVulkan11Properties of_1_1{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES};
  VkPhysicalDeviceVulkan12Properties of_1_2{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
  VkPhysicalDeviceSubgroupSizeControlPropertiesEXT sizes{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES_EXT};
  VkPhysicalDevicePCIBusInfoPropertiesEXT bus{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT};
};

std::string find_lack(const Adapter& adapter, const Properties& properties) {
  Features has;
  api().vkGetPhysicalDeviceFeatures2(adapter.handle, &has.core);
  constexpr VkSubgroupFeatureFlags kOperations =
      VK_SUBGROUP_FEATURE_VOTE_BIT | VK_SUBGROUP_FEATURE_SHUFFLE_BIT;
  const std::array<std::pair<bool, const char*>, 7> needs{{
      {has.core.features.shaderInt64, "64-bit integers"},
      {has.later.bufferDeviceAddress, "buffer device addresses"},
      {has.later.scalarBlockLayout, "the scalar block layout"},
      {has.later.timelineSemaphore, "timeline semaphores"},
      {(properties.of_1_1.subgroupSupportedOperations & kOperations) == kOperations,
       "subgroup votes and shuffles"},
      {adapter.least_subgroup_size >= 4, "subgroups of 4 threads or more"},
      {properties.core.properties.limits.maxComputeSharedMemorySize >= kSharedBytes,
       "32 KiB of shared memory"},
  }};
  const auto* unmet = std::ranges::find(needs, false, &std::pair<bool, const char*>::first);
  return unmet != needs.end() ? unmet->second : "";
}

/// The PCI address, in the form that CUDA and HIP give.
std::string pci_id(const VkPhysicalDevicePCIBusInfoPropertiesEXT& bus) {
  std::array<char, 48> text{};
  std::snprintf(text.data(), text.size(), "%04X:%02X:%02X.%X", bus.pciDomain, bus.pciBus,
                bus.pciDevice, bus.pciFunction);
  return text.data();
}

/// Prefers a compute-only queue family, so that a long search does not freeze the screen.
void choose_queue_family(Adapter& adapter) {
  const auto families = enumerate<VkQueueFamilyProperties>(
      api().vkGetPhysicalDeviceQueueFamilyProperties, adapter.handle);
  const auto best = std::ranges::max_element(families, {}, [](const auto& family) {
    return std::pair((family.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0,
                     (family.queueFlags & VK_QUEUE_GRAPHICS_BIT) == 0);
  });
  if (best == families.end() || (best->queueFlags & VK_QUEUE_COMPUTE_BIT) == 0) {
    adapter.lack = "a compute queue";
    return;
  }
  adapter.queue_family = static_cast<std::uint32_t>(best - families.begin());
  adapter.timestamp_bits = best->timestampValidBits;
}

}  // namespace

Features::Features()
    : later{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
            .scalarBlockLayout = VK_TRUE,
            .timelineSemaphore = VK_TRUE,
            .bufferDeviceAddress = VK_TRUE},
      core{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
           .pNext = &later,
           .features = {.shaderInt64 = VK_TRUE}} {}

Adapter::Adapter(VkPhysicalDevice device) : handle(device) {
  VkPhysicalDeviceProperties basic{};
  api().vkGetPhysicalDeviceProperties(handle, &basic);
  type = basic.deviceType;
  info.name = basic.deviceName;
  identity.vendor = basic.vendorID;
  if (basic.apiVersion < VK_API_VERSION_1_2) {
    lack = "Vulkan 1.2";
    return;
  }
  const auto offered =
      enumerate<VkExtensionProperties>(api().vkEnumerateDeviceExtensionProperties, handle, nullptr);
  for (const char* name : {kPortabilitySubset, VK_EXT_MEMORY_BUDGET_EXTENSION_NAME}) {
    if (lists(offered, name)) {
      extensions.push_back(name);
    }
  }
  tells_budget = lists(offered, VK_EXT_MEMORY_BUDGET_EXTENSION_NAME);

  const Properties properties(handle, offered);
  subgroup_size = properties.of_1_1.subgroupSize;
  least_subgroup_size =
      properties.sizes.minSubgroupSize != 0 ? properties.sizes.minSubgroupSize : subgroup_size;
  largest_allocation = properties.of_1_1.maxMemoryAllocationSize;
  most_allocations = basic.limits.maxMemoryAllocationCount;
  seconds_per_tick = 1e-9 * basic.limits.timestampPeriod;
  lack = find_lack(*this, properties);
  choose_queue_family(*this);

  info.backend = "vulkan";
  info.driver = concat(properties.of_1_2.driverName, " ", properties.of_1_2.driverInfo);
  info.architecture = concat("Vulkan ", VK_API_VERSION_MAJOR(basic.apiVersion), ".",
                             VK_API_VERSION_MINOR(basic.apiVersion));
  info.max_threads = basic.limits.maxComputeWorkGroupInvocations;
  info.shared_memory = basic.limits.maxComputeSharedMemorySize;
  if (lists(offered, VK_EXT_PCI_BUS_INFO_EXTENSION_NAME)) {
    info.pci_id = pci_id(properties.bus);
  }
  identity.pci_id = info.pci_id.value_or("");
  identity.uuid = format_uuid(std::as_bytes(std::span(properties.of_1_1.deviceUUID)));
  info.features = {concat("subgroup-", subgroup_size)};
  if (has_unified_memory()) {
    info.features.emplace_back(is_software() ? "software" : "unified-memory");
  }
}

std::vector<Adapter> list_adapters() {
  const auto handles =
      enumerate<VkPhysicalDevice>(api().vkEnumeratePhysicalDevices, api().instance);
  std::vector<Adapter> adapters(handles.begin(), handles.end());
  std::ranges::stable_sort(adapters, {}, [](const Adapter& adapter) {
    return std::pair(adapter.is_software(), adapter.type != VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU);
  });
  std::vector<GpuIdentity> identities(adapters.size());
  std::ranges::transform(adapters, identities.begin(), &Adapter::identity);
  for (Adapter& adapter : adapters) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): nearfield never sets the environment.
    const auto environment = [](const char* name) { return std::getenv(name); };
    adapter.hidden_by = hiding_setting(adapter.identity, identities, environment);
  }
  return adapters;
}

}  // namespace nearfield::vulkan
