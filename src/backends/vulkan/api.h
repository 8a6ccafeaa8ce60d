// Vulkan's functions, from a loader that is opened at run time, so that programs start without it.
// They are members of a struct: global ones would clash with a program's own use of Vulkan.
#pragma once

#include <vulkan/vulkan_core.h>

#include <cstdint>
#include <vector>

// clang-format off
#define NEARFIELD_VULKAN_GLOBAL_FUNCTIONS(X) \
  X(vkCreateInstance) X(vkEnumerateInstanceExtensionProperties)

#define NEARFIELD_VULKAN_INSTANCE_FUNCTIONS(X) \
  X(vkCreateDebugUtilsMessengerEXT) X(vkEnumeratePhysicalDevices) \
  X(vkEnumerateDeviceExtensionProperties) X(vkGetPhysicalDeviceFeatures2) \
  X(vkGetPhysicalDeviceProperties) X(vkGetPhysicalDeviceProperties2) \
  X(vkGetPhysicalDeviceMemoryProperties2) X(vkGetPhysicalDeviceQueueFamilyProperties) \
  X(vkCreateDevice) X(vkDestroyDevice) X(vkGetDeviceQueue) X(vkQueueSubmit) \
  X(vkCreateSemaphore) X(vkDestroySemaphore) X(vkGetSemaphoreCounterValue) X(vkWaitSemaphores) \
  X(vkAllocateMemory) X(vkFreeMemory) X(vkMapMemory) X(vkCreateBuffer) X(vkDestroyBuffer) \
  X(vkBindBufferMemory) X(vkGetBufferMemoryRequirements) X(vkGetBufferDeviceAddress) \
  X(vkCreateDescriptorSetLayout) X(vkDestroyDescriptorSetLayout) X(vkCreateDescriptorPool) \
  X(vkDestroyDescriptorPool) X(vkAllocateDescriptorSets) X(vkUpdateDescriptorSets) \
  X(vkCreatePipelineLayout) X(vkDestroyPipelineLayout) X(vkCreateShaderModule) \
  X(vkDestroyShaderModule) X(vkCreateComputePipelines) X(vkDestroyPipeline) \
  X(vkCreateQueryPool) X(vkDestroyQueryPool) X(vkGetQueryPoolResults) \
  X(vkCreateCommandPool) X(vkDestroyCommandPool) X(vkAllocateCommandBuffers) \
  X(vkBeginCommandBuffer) X(vkEndCommandBuffer) X(vkResetCommandBuffer) \
  X(vkCmdBindDescriptorSets) X(vkCmdBindPipeline) X(vkCmdCopyBuffer) X(vkCmdDispatch) \
  X(vkCmdFillBuffer) X(vkCmdPipelineBarrier) X(vkCmdPushConstants) X(vkCmdResetQueryPool) \
  X(vkCmdUpdateBuffer) X(vkCmdWriteTimestamp)
// clang-format on

namespace nearfield::vulkan {

struct Api {
  /// Opens the loader and makes an instance, which lasts as long as the process. Throws
  /// kDeviceError.
  Api();

  VkInstance instance = VK_NULL_HANDLE;

#define NEARFIELD_DECLARE(name) PFN_##name name = nullptr;
  NEARFIELD_VULKAN_GLOBAL_FUNCTIONS(NEARFIELD_DECLARE)
  NEARFIELD_VULKAN_INSTANCE_FUNCTIONS(NEARFIELD_DECLARE)
#undef NEARFIELD_DECLARE
};

/// The process's singleton Api. Throws kDeviceError if Vulkan cannot be loaded, or in a forked
/// child of a process that had loaded it.
[[nodiscard]] const Api& api();

/// Throws a DeviceFault if `result` is an error. `action` follows "could not".
void check(VkResult result, const char* action);

/// The elements that a function lists when it is called with a count and an array.
template <class Element, class Function, class... Arguments>
[[nodiscard]] std::vector<Element> enumerate(Function function, Arguments... arguments) {
  std::uint32_t count = 0;
  function(arguments..., &count, nullptr);
  std::vector<Element> elements(count);
  function(arguments..., &count, elements.data());
  elements.resize(count);
  return elements;
}

[[nodiscard]] bool lists(const std::vector<VkExtensionProperties>& extensions, const char* name);

/// Owns a Vulkan object that belongs to a device.
template <class Handle, auto kDestroy>
class Owned {
 public:
  /// `create` is the function that makes one from `info`.
  template <class Create, class Info>
  Owned(VkDevice device, Create create, const Info& info, const char* action) : device_(device) {
    check(create(device, &info, nullptr, &handle_), action);
  }
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;

  ~Owned() {
    try {
      (api().*kDestroy)(device_, handle_, nullptr);
    } catch (...) {  // NOLINT(bugprone-empty-catch): a forked child has nothing to destroy.
    }
  }

  [[nodiscard]] const Handle& get() const noexcept { return handle_; }

 private:
  VkDevice device_;
  Handle handle_ = VK_NULL_HANDLE;
};

}  // namespace nearfield::vulkan
