#include "backends/vulkan/pipelines.h"

#include <array>

namespace nearfield::vulkan {
namespace {

constexpr VkDescriptorSetLayoutBinding kBinding{.descriptorType = VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER,
                                                .descriptorCount = 1,
                                                .stageFlags = VK_SHADER_STAGE_COMPUTE_BIT};
constexpr VkPushConstantRange kConstants{VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(Dispatch)};
constexpr VkDescriptorPoolSize kPoolSize{VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, 1};

/// Allocates the arguments at offset 0 of a VkBuffer, where a uniform buffer may be bound on any
/// device.
Span allocate_arguments(Memory& memory) {
  const compute::Allocation allocation =
      memory.allocate(Pipelines::kArgumentBytes, compute::MemoryKind::kDevice);
  return {memory.find(compute::Buffer::borrow(allocation.handle, 0, false)).value().buffer, 0};
}

}  // namespace

Pipelines::Pipelines(VkDevice device, Memory& memory)
    : device_(device),
      arguments_(allocate_arguments(memory)),
      set_layout_(device, api().vkCreateDescriptorSetLayout,
                  VkDescriptorSetLayoutCreateInfo{
                      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                      .bindingCount = 1,
                      .pBindings = &kBinding},
                  "create a layout"),
      layout_(device, api().vkCreatePipelineLayout,
              VkPipelineLayoutCreateInfo{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                         .setLayoutCount = 1,
                                         .pSetLayouts = &set_layout_.get(),
                                         .pushConstantRangeCount = 1,
                                         .pPushConstantRanges = &kConstants},
              "create a layout"),
      pool_(device, api().vkCreateDescriptorPool,
            VkDescriptorPoolCreateInfo{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                       .maxSets = 1,
                                       .poolSizeCount = 1,
                                       .pPoolSizes = &kPoolSize},
            "create a descriptor") {
  const VkDescriptorSetAllocateInfo set{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                        .descriptorPool = pool_.get(),
                                        .descriptorSetCount = 1,
                                        .pSetLayouts = &set_layout_.get()};
  check(api().vkAllocateDescriptorSets(device, &set, &descriptors_), "create a descriptor");
  const VkDescriptorBufferInfo buffer{arguments_.buffer, 0, kArgumentBytes};
  const VkWriteDescriptorSet write{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                   .dstSet = descriptors_,
                                   .descriptorCount = 1,
                                   .descriptorType = kBinding.descriptorType,
                                   .pBufferInfo = &buffer};
  api().vkUpdateDescriptorSets(device, 1, &write, 0, nullptr);
}

VkPipeline Pipelines::get(const Shader& shader, const Specialization& specialization) {
  const std::pair key(&shader, specialization);
  const std::scoped_lock lock(mutex_);
  if (const auto found = compiled_.find(key); found != compiled_.end()) {
    return found->second.get();
  }
  const Owned<VkShaderModule, &Api::vkDestroyShaderModule> code(
      device_, api().vkCreateShaderModule,
      VkShaderModuleCreateInfo{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                               .codeSize = shader.code.size_bytes(),
                               .pCode = shader.code.data()},
      "load a shader");
  constexpr std::uint32_t kSize = sizeof(std::uint32_t);
  std::array<VkSpecializationMapEntry, sizeof(Specialization) / kSize> entries{};
  for (std::uint32_t id = 0; id < entries.size(); ++id) {
    entries[id] = {id, id * kSize, kSize};
  }
  const VkSpecializationInfo constants{entries.size(), entries.data(), sizeof(specialization),
                                       &specialization};
  const VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = code.get(),
                .pName = "main",
                .pSpecializationInfo = &constants},
      .layout = layout()};
  const auto create = [](VkDevice device, const VkComputePipelineCreateInfo* one,
                         const VkAllocationCallbacks* allocator, VkPipeline* pipeline) {
    return api().vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, one, allocator, pipeline);
  };
  return compiled_.try_emplace(key, device_, create, info, "compile a shader").first->second.get();
}

}  // namespace nearfield::vulkan
