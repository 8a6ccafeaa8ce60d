#include <algorithm>
#include <functional>
#include <memory>
#include <utility>

#include "backends/gpu/backend.h"
#include "backends/gpu/queue.h"
#include "backends/gpu/speeds.h"
#include "backends/gpu/table.h"
#include "base/errors.h"

namespace nearfield::gpu {
namespace {

class GpuDevice final : public compute::Device {
 public:
  GpuDevice(int ordinal, std::string id, const platform::Capabilities& capabilities,
            const Tuning& tuning)
      : Device(std::move(id), capabilities.location),
        gpu_(ordinal),
        capabilities_(capabilities),
        speeds_(estimate_speeds(capabilities)),
        tuning_(tuning) {}

  [[nodiscard]] DeviceInfo info() const override {
    DeviceInfo info = platform::describe(gpu_.ordinal());
    info.id = id();
    try {
      if (platform::has_context(gpu_.ordinal())) {
        const Gpu::Selection selection(gpu_);
        info.free_memory = platform::free_memory();
      }
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a GPU that has failed does not tell.
    }
    return info;
  }

  void start() override {
    const Gpu::Selection selection(gpu_);
    platform::check_device();
  }

  [[nodiscard]] bool is_current() const override {
    return platform::current_device() == gpu_.ordinal();
  }

  [[nodiscard]] bool has_unified_memory() const noexcept override {
    return capabilities_.has_unified_memory;
  }

  [[nodiscard]] bool reads_sketches() const noexcept override { return true; }
  [[nodiscard]] bool has_maxsim() const noexcept override { return true; }

  [[nodiscard]] std::unique_ptr<compute::Queue> make_queue() override {
    return std::make_unique<GpuQueue>(gpu_, capabilities_, tuning_, allocator());
  }

  [[nodiscard]] std::shared_ptr<const compute::RowTable> make_table(
      compute::RowFormat format, std::vector<compute::Block> blocks,
      compute::Queue& queue) override {
    const Gpu::Selection selection(gpu_);
    return std::make_shared<GpuTable>(format, std::move(blocks),
                                      capabilities_.is_hopper() && tuning_.use_hopper, allocator(),
                                      queue);
  }

  [[nodiscard]] compute::Speeds speeds() const override { return speeds_; }

  [[nodiscard]] std::vector<ScanConfig> scan_configs() const override {
    std::vector<ScanConfig> configs;
    for (const unsigned block_size : {512, 256, 128}) {
      for (const unsigned rows_per_warp : {4, 2, 1}) {
        for (const unsigned load_width : {16, 8, 4}) {
          configs.push_back({block_size, rows_per_warp, load_width});
        }
      }
    }
    return configs;
  }

  void synchronize() noexcept override {
    if (!gpu_.is_inherited() && platform::has_context(gpu_.ordinal())) {
      gpu_.clean_up(platform::synchronize_device);
    }
  }

  [[nodiscard]] compute::Allocation acquire(std::size_t size,
                                            compute::MemoryKind memory_kind) override {
    const Gpu::Selection selection(gpu_);
    void* address = platform::allocate(size, memory_kind);
    const bool on_host = memory_kind == compute::MemoryKind::kStaging;
    return {.handle = address,
            .host = on_host ? static_cast<std::byte*>(address) : nullptr,
            .size = size,
            .memory_kind = memory_kind};
  }

  void release(const compute::Allocation& allocation) noexcept override {
    gpu_.clean_up([&] { platform::release(allocation.handle, allocation.memory_kind); });
  }

  [[nodiscard]] std::size_t free_bytes() override {
    const Gpu::Selection selection(gpu_);
    return platform::free_memory();
  }

  [[nodiscard]] std::shared_ptr<const void> pin(const compute::Buffer& memory) override {
    const Gpu::Selection selection(gpu_);
    if (!platform::pin(memory.host(), memory.size())) {
      return {};
    }
    return {memory.host(), [gpu = gpu_, memory](const void* /*address*/) {
              gpu.clean_up([&] { platform::unpin(memory.host()); });
            }};
  }

  [[nodiscard]] bool is_asynchronous() const noexcept override { return true; }

  [[nodiscard]] compute::EventPtr fence() override {
    const Gpu::Selection selection(gpu_);
    auto event = std::make_shared<GpuEvent>(gpu_);
    platform::record_all(event->handle());
    return event;
  }

 private:
  Gpu gpu_;
  platform::Capabilities capabilities_;
  compute::Speeds speeds_;
  Tuning tuning_;
};

/// Whether an ancestor of this process started the runtime, which a forked child cannot use.
bool is_inherited() {
  static const unsigned started_in = fork_generation();
  return started_in != fork_generation();
}

/// Adds a GPU to `found`, or the reason that it cannot be used.
void add_gpu(int ordinal, compute::Discovery& found) {
  try {
    if (std::string missing = platform::missing_code(ordinal); !missing.empty()) {
      found.reason = std::move(missing);
      return;
    }
    found.devices.push_back(make_device(ordinal, concat(platform::name(), ":", ordinal), {}));
  } catch (const Error& error) {
    found.reason = concat("GPU ", ordinal, "  cannot be queried:  ", error.what());
  }
}

}  // namespace

std::unique_ptr<compute::Device> make_device(int ordinal, std::string id, const Tuning& tuning) {
  static_cast<void>(platform::current_device());  // Throws if the driver cannot be used.
  return std::make_unique<GpuDevice>(ordinal, std::move(id), platform::capabilities(ordinal),
                                     tuning);
}

compute::Discovery discover() {
  if (is_inherited()) {
    return {.reason = "the parent process used it before fork; start this process with spawn"};
  }
  compute::Discovery found;
  try {
    for (int ordinal = 0, count = platform::count_devices(); ordinal < count; ++ordinal) {
      add_gpu(ordinal, found);
    }
  } catch (const Error& error) {
    found.reason = error.what();
  }
  std::ranges::stable_sort(found.devices, std::greater{},
                           [](const auto& device) { return device->speeds().read_bytes; });
  return found;
}

}  // namespace nearfield::gpu
