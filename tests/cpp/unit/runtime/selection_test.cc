#include "runtime/selection.h"

#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/errors.h"

namespace nearfield::test {
namespace {

/// A GPU that can only be chosen. It has no memory and runs nothing.
class ListedGpu final : public compute::Device {
 public:
  ListedGpu(const std::string& id, std::string pci_id)
      : Device(id, {}), pci_id_(std::move(pci_id)) {}

  std::function<void()> on_start = [] {};
  std::string hidden;

  void start() override { on_start(); }
  [[nodiscard]] std::string why_hidden() const override { return hidden; }
  [[nodiscard]] DeviceInfo info() const override {
    return {.backend = id().substr(0, id().find(':')), .pci_id = pci_id_};
  }

 private:
  std::unique_ptr<compute::Queue> make_queue() override { return nullptr; }
  std::shared_ptr<const compute::RowTable> make_table(compute::RowFormat /*format*/,
                                                      std::vector<compute::Block> /*blocks*/,
                                                      compute::Queue& /*queue*/) override {
    return nullptr;
  }
  [[nodiscard]] compute::Speeds speeds() const override { return {}; }
  [[nodiscard]] std::vector<ScanConfig> scan_configs() const override { return {}; }
  [[nodiscard]] bool is_asynchronous() const noexcept override { return false; }
  compute::EventPtr fence() override { return nullptr; }
  void synchronize() noexcept override {}
  compute::Allocation acquire(std::size_t /*size*/, compute::MemoryKind /*memory_kind*/) override {
    return {};
  }
  void release(const compute::Allocation& /*allocation*/) noexcept override {}

  std::string pci_id_;
};

TEST(Selection, AHiddenGpuIsLeftOutAndExplainsItself) {
  auto gpu = std::make_unique<ListedGpu>("vulkan:0", "0000:0A:00.0");
  gpu->hidden = "a variable hides it";
  compute::Discovery found;
  found.devices.push_back(std::move(gpu));
  EXPECT_TRUE(runtime::visible_devices(found).empty());
  EXPECT_EQ(runtime::why_no_hardware(found), "a variable hides it");
}

TEST(Selection, VulkanTakesAGpuThatCudaHasNoCodeForButNotOneThatIsReserved) {
  ListedGpu reserved("cuda:0", "0000:0a:00.0");
  reserved.on_start = [] { throw DeviceFault(ErrorCode::kDeviceError, "it is busy"); };
  ListedGpu too_new("cuda:1", "0000:0b:00.0");
  too_new.on_start = [] { fail(ErrorCode::kDeviceError, "there is no code"); };
  ListedGpu reserved_again("vulkan:0", "0000:0A:00.0");
  ListedGpu too_new_again("vulkan:1", "0000:0B:00.0");

  runtime::DeviceSearch search;
  EXPECT_EQ(search.start_first({&reserved, &too_new}), nullptr);
  EXPECT_EQ(search.refusals(), "cuda:0: it is busy; cuda:1: there is no code");
  EXPECT_EQ(search.start_first({&reserved_again, &too_new_again}), &too_new_again);
}

}  // namespace
}  // namespace nearfield::test
