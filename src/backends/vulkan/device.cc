#include <algorithm>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "backends/vulkan/backend.h"
#include "backends/vulkan/queue.h"
#include "backends/vulkan/views.h"
#include "base/errors.h"
#include "base/process.h"

namespace nearfield::vulkan {
namespace {

/// A usable adapter, which is started when it is first needed.
class Slot {
 public:
  explicit Slot(Adapter adapter) : adapter_(std::move(adapter)) {}

  [[nodiscard]] const Adapter& adapter() const noexcept { return adapter_; }

  /// Throws kDeviceError in a forked child.
  [[nodiscard]] Gpu& gpu() {
    static_cast<void>(api());
    const std::scoped_lock lock(mutex_);
    return gpu_ ? *gpu_ : gpu_.emplace(adapter_);
  }

  /// Null unless the adapter has been started.
  [[nodiscard]] Gpu* started() {
    static_cast<void>(api());
    const std::scoped_lock lock(mutex_);
    return gpu_ ? &*gpu_ : nullptr;
  }

 private:
  Adapter adapter_;
  std::mutex mutex_;
  std::optional<Gpu> gpu_;
};

struct Survey {
  Survey() {
    try {
      for (Adapter& adapter : list_adapters()) {
        if (adapter.lack.empty()) {
          slots.emplace_back(std::move(adapter));
        } else {
          reason = concat(adapter.info.name, " lacks ", adapter.lack);
        }
      }
    } catch (const Error& error) {
      reason = error.what();
    }
  }

  std::deque<Slot> slots;
  std::string reason = "no Vulkan driver has a device";
};

class VulkanDevice final : public compute::Device {
 public:
  VulkanDevice(Slot& slot, int ordinal, std::string id, const Tuning& tuning)
      : Device(std::move(id), {.kind = Location::Kind::kVulkan, .ordinal = ordinal}),
        slot_(slot),
        tuning_(tuning) {}

  [[nodiscard]] DeviceInfo info() const override {
    const Adapter& adapter = slot_.adapter();
    const MemoryChoice memory(adapter, compute::MemoryKind::kDevice);
    DeviceInfo info = adapter.info;
    info.id = id();
    info.total_memory = memory.bytes;
    Gpu* gpu = slot_.started();
    info.free_memory = gpu != nullptr ? gpu->memory().free_bytes()
                                      : memory.budget_left(adapter).value_or(memory.bytes);
    return info;
  }

  void start() override { static_cast<void>(slot_.gpu()); }

  [[nodiscard]] std::string why_hidden() const override {
    const Adapter& adapter = slot_.adapter();
    return adapter.hidden_by.empty()
               ? ""
               : concat(adapter.hidden_by, " hides or may hide ", adapter.info.name,
                        ", so it is used only if named as \"", id(), '"');
  }

  [[nodiscard]] std::size_t largest_allocation() const noexcept override {
    return std::min(slot_.adapter().largest_allocation, tuning_.largest_allocation);
  }
  [[nodiscard]] bool can_hold(Storage storage) const noexcept override {
    return storage != Storage::kPq && storage != Storage::kBit;
  }
  [[nodiscard]] bool is_software() const noexcept override { return slot_.adapter().is_software(); }
  [[nodiscard]] bool has_unified_memory() const noexcept override {
    return slot_.adapter().has_unified_memory() && tuning_.uses_unified_memory;
  }

  [[nodiscard]] std::unique_ptr<compute::Queue> make_queue() override {
    return std::make_unique<VulkanQueue>(slot_.gpu(), tuning_, allocator());
  }

  [[nodiscard]] std::shared_ptr<const compute::RowTable> make_table(
      compute::RowFormat format, std::vector<compute::Block> blocks,
      compute::Queue& queue) override {
    return std::make_shared<Table>(format, std::move(blocks), allocator(), queue);
  }

  /// Vulkan does not report how large a device is, so these are guesses for a typical one of its
  /// kind. Only their ratios matter, to choose between a walk and a scan; "auto" goes by measured
  /// times.
  [[nodiscard]] compute::Speeds speeds() const override {
    const Adapter& adapter = slot_.adapter();
    const double size = adapter.is_software() ? 1e-3 : (adapter.has_unified_memory() ? 0.2 : 1);
    return {.read_bytes = 400e9 * size,
            .product_terms = 3e12 * size,
            .walk_bytes = 2e9 * std::min(1.0, 100 * size),
            .walks = std::max(2.0, 200 * size),
            .walk_delay = 100e-6,
            .masked_rows = 20e9 * size,
            .widest_walk = kWidestWalk,
            .most_detours = kLargestBeam - kWidestWalk};
  }

  [[nodiscard]] std::vector<ScanConfig> scan_configs() const override { return {ScanConfig{}}; }

  void synchronize() noexcept override {
    try {
      if (const Gpu* gpu = slot_.started()) {
        gpu->wait(gpu->last_submitted());
      }
    } catch (...) {  // NOLINT(bugprone-empty-catch): a lost device or a fork runs nothing.
    }
  }

  [[nodiscard]] compute::Allocation acquire(std::size_t size,
                                            compute::MemoryKind memory_kind) override {
    return slot_.gpu().memory().allocate(size, memory_kind);
  }

  void release(const compute::Allocation& allocation) noexcept override {
    synchronize();
    try {
      slot_.gpu().memory().release(allocation);
    } catch (...) {  // NOLINT(bugprone-empty-catch): a forked child has nothing to release.
    }
  }

  [[nodiscard]] std::size_t free_bytes() override { return slot_.gpu().memory().free_bytes(); }
  [[nodiscard]] bool is_asynchronous() const noexcept override { return true; }
  [[nodiscard]] compute::EventPtr fence() override { return present_point(slot_.gpu()); }

 private:
  Slot& slot_;
  Tuning tuning_;
};

}  // namespace

std::unique_ptr<compute::Device> make_device(std::string id, const Tuning& tuning) {
  auto& survey = per_process<Survey>();
  if (survey.slots.empty()) {
    fail(ErrorCode::kDeviceError, id, " is not available: ", survey.reason);
  }
  return std::make_unique<VulkanDevice>(survey.slots.front(), 0, std::move(id), tuning);
}

compute::Discovery discover() {
  auto& survey = per_process<Survey>();
  compute::Discovery found{.reason = survey.slots.empty() ? survey.reason : ""};
  for (Slot& slot : survey.slots) {
    const auto ordinal = static_cast<int>(found.devices.size());
    found.devices.push_back(
        std::make_unique<VulkanDevice>(slot, ordinal, concat("vulkan:", ordinal), Tuning{}));
  }
  return found;
}

}  // namespace nearfield::vulkan
