#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

#include "backends/vulkan/adapter.h"
#include "backends/vulkan/memory.h"
#include "backends/vulkan/pipelines.h"
#include "base/cancellation.h"

namespace nearfield::vulkan {

/// The number of a submission, counting from 1: a value of the timeline semaphore.
using Tick = std::uint64_t;

/// A device that has been started. All work goes on one VkQueue and runs in the order that it is
/// submitted in, so a point in it is a Tick, and no work need be told to wait. Thread-safe.
class Gpu {
 public:
  /// `adapter` must outlive this object.
  explicit Gpu(const Adapter& adapter);

  [[nodiscard]] const Adapter& adapter() const noexcept { return adapter_; }
  [[nodiscard]] VkDevice handle() const noexcept { return device_.get(); }
  [[nodiscard]] Memory& memory() noexcept { return memory_; }
  [[nodiscard]] Pipelines& pipelines() noexcept { return pipelines_; }

  Tick submit(VkCommandBuffer commands);
  [[nodiscard]] Tick last_submitted() const noexcept { return submitted_; }

  [[nodiscard]] bool has_passed(Tick tick) const;
  void wait(Tick tick, Cancellation& cancellation) const;
  void wait(Tick tick) const;

 private:
  struct Destroy {
    void operator()(VkDevice device) const;
  };

  const Adapter& adapter_;
  std::unique_ptr<VkDevice_T, Destroy> device_;
  Owned<VkSemaphore, &Api::vkDestroySemaphore> timeline_;
  Memory memory_;
  Pipelines pipelines_;

  std::mutex mutex_;
  VkQueue queue_ = VK_NULL_HANDLE;
  std::atomic<Tick> submitted_{0};
};

}  // namespace nearfield::vulkan
