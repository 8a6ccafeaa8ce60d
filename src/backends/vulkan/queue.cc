#include "backends/vulkan/queue.h"

#include <algorithm>
#include <cstring>
#include <memory>

namespace nearfield::vulkan {
namespace {

using compute::Buffer;

/// Ordinary host memory is copied through a staging buffer of this size.
constexpr std::size_t kBounceBytes = std::size_t{16} << 20;

class Point final : public compute::Event {
 public:
  explicit Point(const Gpu& gpu) : gpu_(gpu), tick_(gpu.last_submitted()) {}

  [[nodiscard]] bool done() const override { return gpu_.has_passed(tick_); }
  void order_before(Stream /*stream*/) const override {}

 private:
  const Gpu& gpu_;
  Tick tick_;
};

}  // namespace

compute::EventPtr present_point(const Gpu& gpu) { return std::make_shared<Point>(gpu); }

void VulkanQueue::use_stream(std::optional<Stream> /*stream*/) {
  static_cast<void>(api());  // Every call starts here, so a forked child stops here.
}

void VulkanQueue::copy_on_device(const Buffer& to, const Buffer& from) {
  commands_.submit([&] { commands_.copy(to, from); });
}

void VulkanQueue::copy(const Buffer& to, const Buffer& from) {
  Gpu& gpu = commands_.gpu();
  const auto is_ordinary = [&](const Buffer& buffer) {
    return buffer.host() != nullptr && !gpu.memory().find(buffer);
  };
  if (from.size() == 0 || (!is_ordinary(to) && !is_ordinary(from))) {
    copy_on_device(to, from);
    return;
  }
  if (to.host() != nullptr && from.host() != nullptr) {
    gpu.wait(gpu.last_submitted());
    std::memcpy(to.host(), from.host(), from.size());
    return;
  }
  const Buffer bounce =
      allocator_.allocate(std::min(from.size(), kBounceBytes), compute::MemoryKind::kStaging);
  for (std::size_t done = 0; done < from.size(); done += kBounceBytes) {
    const std::size_t size = std::min(from.size() - done, kBounceBytes);
    if (to.host() != nullptr) {
      copy_on_device(bounce, from.slice(done, size));
      gpu.wait(gpu.last_submitted());
      std::memcpy(to.host() + done, bounce.host(), size);
    } else {
      gpu.wait(done > 0 ? gpu.last_submitted() : 0);
      std::memcpy(bounce.host(), from.host() + done, size);
      copy_on_device(to.from(done), bounce.slice(0, size));
    }
  }
}

void VulkanQueue::fill(const Buffer& buffer, std::uint8_t byte) {
  commands_.submit([&] { commands_.fill(buffer, byte); });
}

std::vector<KernelReport> VulkanQueue::profile(const std::function<void()>& work) {
  commands_.start_profile();
  try {
    work();
    Cancellation never;
    finish(never);
  } catch (...) {
    commands_.end_profile();
    throw;
  }
  return commands_.end_profile();
}

}  // namespace nearfield::vulkan
