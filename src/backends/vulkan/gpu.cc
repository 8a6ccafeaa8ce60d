#include "backends/vulkan/gpu.h"

#include <chrono>

namespace nearfield::vulkan {
namespace {

constexpr VkSemaphoreTypeCreateInfo kTimeline{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                              .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};

VkDevice start(const Adapter& adapter) {
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = adapter.queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  const Features features;
  const VkDeviceCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
      .pNext = &features.core,
      .queueCreateInfoCount = 1,
      .pQueueCreateInfos = &queue,
      .enabledExtensionCount = static_cast<std::uint32_t>(adapter.extensions.size()),
      .ppEnabledExtensionNames = adapter.extensions.data()};
  VkDevice device = VK_NULL_HANDLE;
  check(api().vkCreateDevice(adapter.handle, &info, nullptr, &device), "start a device");
  return device;
}

}  // namespace

void Gpu::Destroy::operator()(VkDevice device) const { api().vkDestroyDevice(device, nullptr); }

Gpu::Gpu(const Adapter& adapter)
    : adapter_(adapter),
      device_(start(adapter)),
      timeline_(handle(), api().vkCreateSemaphore,
                VkSemaphoreCreateInfo{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO,
                                      .pNext = &kTimeline},
                "create a semaphore"),
      memory_(adapter, handle()),
      pipelines_(handle(), memory_) {
  api().vkGetDeviceQueue(handle(), adapter.queue_family, 0, &queue_);
}

Tick Gpu::submit(VkCommandBuffer commands) {
  const std::scoped_lock lock(mutex_);
  const Tick tick = submitted_ + 1;
  const VkTimelineSemaphoreSubmitInfo value{
      .sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
      .signalSemaphoreValueCount = 1,
      .pSignalSemaphoreValues = &tick};
  const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                          .pNext = &value,
                          .commandBufferCount = 1,
                          .pCommandBuffers = &commands,
                          .signalSemaphoreCount = 1,
                          .pSignalSemaphores = &timeline_.get()};
  check(api().vkQueueSubmit(queue_, 1, &info, VK_NULL_HANDLE), "submit work");
  submitted_ = tick;
  return tick;
}

bool Gpu::has_passed(Tick tick) const {
  Tick passed = 0;
  check(api().vkGetSemaphoreCounterValue(handle(), timeline_.get(), &passed), "finish its work");
  return passed >= tick;
}

void Gpu::wait(Tick tick, Cancellation& cancellation) const {
  using std::chrono::steady_clock;
  // Polling has the lowest latency, but a software driver needs the core, so block at once there.
  const auto block_from =
      steady_clock::now() + std::chrono::milliseconds(adapter_.is_software() ? 0 : 3);
  const VkSemaphoreWaitInfo info{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                 .semaphoreCount = 1,
                                 .pSemaphores = &timeline_.get(),
                                 .pValues = &tick};
  while (!has_passed(tick)) {
    cancellation.check();
    if (steady_clock::now() >= block_from) {
      constexpr std::uint64_t kNanoseconds = 2'000'000;
      check(api().vkWaitSemaphores(handle(), &info, kNanoseconds), "finish its work");
    }
  }
}

void Gpu::wait(Tick tick) const {
  Cancellation never;
  wait(tick, never);
}

}  // namespace nearfield::vulkan
