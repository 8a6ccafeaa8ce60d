#include "backends/vulkan/commands.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/errors.h"

namespace nearfield::vulkan {
namespace {

/// A queue with this many operations in flight waits for the oldest.
constexpr std::size_t kMostInFlight = 256;
/// The number of workgroups that every device allows along one axis of a grid.
constexpr std::size_t kGridWidth = 65'535;

}  // namespace

Commands::Commands(Gpu& gpu, const Tuning& tuning)
    : gpu_(gpu),
      tuning_(tuning),
      complaint_(gpu.memory().allocate_word()),
      pool_(gpu.handle(), api().vkCreateCommandPool,
            VkCommandPoolCreateInfo{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                    .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                    .queueFamilyIndex = gpu.adapter().queue_family},
            "create a command pool") {
  *complaint_.host<uint>() = 0;
}

Commands::~Commands() {
  try {
    gpu_.wait(submitted_.empty() ? 0 : submitted_.back().tick);
  } catch (...) {  // NOLINT(bugprone-empty-catch): a lost device, or a forked child, runs nothing.
  }
}

void Commands::finish(Cancellation& cancellation) {
  gpu_.wait(gpu_.last_submitted(), cancellation);
  if (const uint complaint = std::exchange(*complaint_.host<uint>(), 0)) {
    throw DeviceFault(ErrorCode::kDeviceError, "the Vulkan driver of ", gpu_.adapter().info.name,
                      complaint == kLoopsCutShort
                          ? "  stopped a shader's loops early: this work is too large for that "
                            "driver, so use another device"
                          : "  does not put adjacent threads into one subgroup, which nearfield "
                            "needs; use another device");
  }
}

VkCommandBuffer Commands::current() {
  if (current_ != VK_NULL_HANDLE) {
    return current_;
  }
  if (submitted_.size() >= kMostInFlight) {
    gpu_.wait(submitted_.front().tick);
  }
  if (!submitted_.empty() && gpu_.has_passed(submitted_.front().tick)) {
    current_ = submitted_.front().buffer;
    submitted_.pop_front();
  } else {
    const VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                           .commandPool = pool_.get(),
                                           .commandBufferCount = 1};
    check(api().vkAllocateCommandBuffers(gpu_.handle(), &info, &current_), "record work");
  }
  const VkCommandBufferBeginInfo begin{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                       .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
  check(api().vkBeginCommandBuffer(current_, &begin), "record work");
  return current_;
}

Tick Commands::submit_current() {
  check(api().vkEndCommandBuffer(current_), "record work");
  const Tick tick = gpu_.submit(current_);
  submitted_.push_back({std::exchange(current_, VK_NULL_HANDLE), tick});
  return tick;
}

void Commands::flush() {
  if (current_ != VK_NULL_HANDLE) {
    submit_current();
  }
  held_.clear();
}

void Commands::abandon() noexcept {
  try {
    if (VkCommandBuffer buffer = std::exchange(current_, VK_NULL_HANDLE)) {
      api().vkResetCommandBuffer(buffer, 0);
      submitted_.push_front({buffer, 0});
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): the pool frees the buffer.
  }
  held_.clear();
}

Span Commands::span_of(const compute::Buffer& buffer) const {
  const std::optional<Span> span = gpu_.memory().find(buffer);
  if (!span) {
    refuse("an array is not in the memory of ", gpu_.adapter().info.name);
  }
  return *span;
}

void Commands::barrier() {
  constexpr VkPipelineStageFlags kStages =
      VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
  constexpr VkAccessFlags kWrites = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
  const VkMemoryBarrier all{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                            .srcAccessMask = kWrites,
                            .dstAccessMask = kWrites | VK_ACCESS_SHADER_READ_BIT |
                                             VK_ACCESS_UNIFORM_READ_BIT |
                                             VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_HOST_READ_BIT};
  api().vkCmdPipelineBarrier(current(), kStages, kStages | VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &all,
                             0, nullptr, 0, nullptr);
}

void Commands::write_arguments(std::span<const std::byte> arguments) {
  api().vkCmdUpdateBuffer(current(), gpu_.pipelines().arguments().buffer, 0, arguments.size(),
                          arguments.data());
  barrier();
}

void Commands::copy_span(Span to, Span from, std::size_t size) {
  if (size > 0) {
    const VkBufferCopy region{from.offset, to.offset, size};
    api().vkCmdCopyBuffer(current(), from.buffer, to.buffer, 1, &region);
    barrier();
  }
}

void Commands::copy(const compute::Buffer& to, const compute::Buffer& from) {
  if (from.size() > 0) {
    copy_span(span_of(to), span_of(from), from.size());
  }
}

void Commands::fill(const compute::Buffer& buffer, std::uint8_t byte) {
  if (buffer.size() == 0) {
    return;
  }
  const Span span = span_of(buffer);
  const std::uint32_t word = byte * 0x0101'0101U;
  const std::size_t head = std::min(buffer.size(), round_up(span.offset, 4) - span.offset);
  const std::size_t body = (buffer.size() - head) / 4 * 4;
  if (body > 0) {
    api().vkCmdFillBuffer(current(), span.buffer, span.offset + head, body, word);
    barrier();
  }
  // Only a copy can write part of a word.
  if (body < buffer.size()) {
    write_arguments(std::as_bytes(std::span(&word, 1)));
    copy_span(span, gpu_.pipelines().arguments(), head);
    copy_span(span + head + body, gpu_.pipelines().arguments(), buffer.size() - head - body);
  }
}

std::size_t Commands::groups_per_submission(std::size_t group_bytes) const noexcept {
  // The host's memory is slower than a card's own.
  const std::size_t bytes = tuning_.submission_bytes / (has_unified_memory() ? 4 : 1);
  return std::max<std::size_t>(bytes / std::max<std::size_t>(group_bytes, 1), 1);
}

void Commands::dispatch(const Shader& shader, Specialization specialization, std::size_t first,
                        std::size_t groups, std::span<const std::byte> arguments) {
  if (first + groups > kGridWidth * kGridWidth) {
    throw DeviceFault(ErrorCode::kOutOfMemory, first + groups,
                      " workgroups are more than Vulkan can run");
  }
  specialization.team = team();
  Pipelines& pipelines = gpu_.pipelines();
  VkPipeline pipeline = pipelines.get(shader, specialization);
  write_arguments(arguments);

  const Dispatch constants{.complaint = address_of(complaint_),
                           .first_group = static_cast<uint>(first),
                           .end_group = static_cast<uint>(first + groups),
                           .two_bits = 3};
  const Api& vulkan = api();
  vulkan.vkCmdBindPipeline(current_, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
  vulkan.vkCmdBindDescriptorSets(current_, VK_PIPELINE_BIND_POINT_COMPUTE, pipelines.layout(), 0, 1,
                                 &pipelines.descriptors(), 0, nullptr);
  vulkan.vkCmdPushConstants(current_, pipelines.layout(), VK_SHADER_STAGE_COMPUTE_BIT, 0,
                            sizeof(constants), &constants);
  if (timestamps_) {
    vulkan.vkCmdResetQueryPool(current_, timestamps_->get(), 0, 2);
    vulkan.vkCmdWriteTimestamp(current_, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, timestamps_->get(),
                               0);
  }
  const std::size_t height = ceil_div(groups, kGridWidth);
  vulkan.vkCmdDispatch(current_, static_cast<std::uint32_t>(ceil_div(groups, height)),
                       static_cast<std::uint32_t>(height), 1);
  barrier();
  if (timestamps_) {
    report_time(shader, specialization);
  }
}

void Commands::report_time(const Shader& shader, const Specialization& specialization) {
  api().vkCmdWriteTimestamp(current_, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, timestamps_->get(), 1);
  gpu_.wait(submit_current());
  std::array<std::uint64_t, 2> ticks{};
  check(api().vkGetQueryPoolResults(gpu_.handle(), timestamps_->get(), 0, 2, sizeof(ticks),
                                    ticks.data(), sizeof(ticks[0]),
                                    VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
        "time a shader");
  auto report = std::ranges::find(reports_, shader.name, &KernelReport::name);
  if (report == reports_.end()) {
    report = reports_.insert(report, {.name = shader.name, .block_size = specialization.threads});
  }
  const Adapter& adapter = gpu_.adapter();
  const std::uint64_t valid = ~std::uint64_t{0} >> (64 - adapter.timestamp_bits);
  ++report->launches;
  report->seconds += static_cast<double>((ticks[1] - ticks[0]) & valid) * adapter.seconds_per_tick;
}

void Commands::start_profile() {
  if (gpu_.adapter().timestamp_bits > 0) {
    timestamps_.emplace(gpu_.handle(), api().vkCreateQueryPool,
                        VkQueryPoolCreateInfo{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                              .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                              .queryCount = 2},
                        "time a shader");
  }
}

std::vector<KernelReport> Commands::end_profile() noexcept {
  timestamps_.reset();
  return std::exchange(reports_, {});
}

}  // namespace nearfield::vulkan
