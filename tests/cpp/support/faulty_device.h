#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "compute/device.h"
#include "nearfield/error.h"

namespace nearfield::test {

/// Wraps another device, to inject faults into its allocations and operations. To nearfield it is a
/// GPU.
class FaultyDevice final : public compute::Device {
 public:
  /// The FaultyDevice that wraps `inner`. It is registered under its own id.
  [[nodiscard]] static FaultyDevice& around(compute::Device& inner);
  explicit FaultyDevice(compute::Device& inner)
      : Device("faulty-" + inner.id(), inner.location()), inner_(inner) {}

  /// Lets `steps` steps through, and then fails `count` of them. A step is an allocation or, unless
  /// the code is kOutOfMemory, an operation too.
  void fail_after(std::size_t steps, ErrorCode code, std::size_t count = 1);
  /// Imitates a lost context after `steps` steps: all later ones fail, and the memory is corrupted.
  void lose_after(std::size_t steps);
  /// Stops injecting faults. Returns whether a step has failed.
  bool mend();

  /// Throws if this step is to fail.
  void step(bool is_allocation);

  [[nodiscard]] DeviceInfo info() const override { return inner_.info(); }
  [[nodiscard]] bool has_unified_memory() const noexcept override {
    return inner_.has_unified_memory();
  }
  [[nodiscard]] bool reads_sketches() const noexcept override { return inner_.reads_sketches(); }
  [[nodiscard]] bool has_maxsim() const noexcept override { return inner_.has_maxsim(); }
  [[nodiscard]] std::unique_ptr<compute::Queue> make_queue() override;
  [[nodiscard]] bool can_hold(Storage storage) const noexcept override {
    return inner_.can_hold(storage);
  }
  [[nodiscard]] std::shared_ptr<const compute::RowTable> make_table(
      compute::RowFormat format, std::vector<compute::Block> blocks,
      compute::Queue& queue) override;
  [[nodiscard]] compute::Speeds speeds() const override { return inner_.speeds(); }
  [[nodiscard]] std::vector<ScanConfig> scan_configs() const override {
    return inner_.scan_configs();
  }
  [[nodiscard]] std::shared_ptr<const void> pin(const compute::Buffer& memory) override {
    return inner_.pin(memory);
  }
  void synchronize() noexcept override { inner_.synchronize(); }

 private:
  [[nodiscard]] compute::Allocation acquire(std::size_t size,
                                            compute::MemoryKind memory_kind) override;
  void release(const compute::Allocation& allocation) noexcept override;
  [[nodiscard]] bool is_asynchronous() const noexcept override { return !location().is_host(); }
  [[nodiscard]] compute::EventPtr fence() override { return inner_.fence(); }
  void spoil_memory();

  compute::Device& inner_;
  std::mutex mutex_;  ///< Guards the members below.
  std::map<const void*, std::pair<compute::Buffer, compute::MemoryKind>> buffers_;
  std::size_t steps_left_ = SIZE_MAX;
  std::size_t failures_left_ = 0;
  ErrorCode code_ = ErrorCode::kDeviceError;
  bool spoils_ = false;
  bool has_failed_ = false;
};

}  // namespace nearfield::test
