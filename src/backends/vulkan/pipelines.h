#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <utility>

#include "backends/vulkan/memory.h"
#include "backends/vulkan/shaders.h"

namespace nearfield::vulkan {

/// A device's shaders, compiled as they are needed. All have one layout: a Dispatch in the push
/// constants, and their arguments in one uniform buffer. Thread-safe.
class Pipelines {
 public:
  static constexpr std::size_t kArgumentBytes = 512;

  Pipelines(VkDevice device, Memory& memory);

  [[nodiscard]] VkPipeline get(const Shader& shader, const Specialization& specialization);

  [[nodiscard]] VkPipelineLayout layout() const noexcept { return layout_.get(); }
  [[nodiscard]] const VkDescriptorSet& descriptors() const noexcept { return descriptors_; }

  /// The device runs one command at a time, so all queues share the buffer.
  [[nodiscard]] Span arguments() const noexcept { return arguments_; }

 private:
  using Pipeline = Owned<VkPipeline, &Api::vkDestroyPipeline>;

  VkDevice device_;
  Span arguments_;
  Owned<VkDescriptorSetLayout, &Api::vkDestroyDescriptorSetLayout> set_layout_;
  Owned<VkPipelineLayout, &Api::vkDestroyPipelineLayout> layout_;
  Owned<VkDescriptorPool, &Api::vkDestroyDescriptorPool> pool_;
  VkDescriptorSet descriptors_ = VK_NULL_HANDLE;

  std::mutex mutex_;
  std::map<std::pair<const Shader*, Specialization>, Pipeline> compiled_;
};

}  // namespace nearfield::vulkan
