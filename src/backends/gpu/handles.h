// Owners of the platform's handles.
#pragma once

#include <atomic>
#include <optional>

#include "backends/gpu/platform/runtime.h"
#include "base/process.h"
#include "compute/event.h"

namespace nearfield::gpu {

/// One GPU, as seen by the process that found it.
class Gpu {
 public:
  /// Makes the GPU current for a scope, and then restores the caller's choice.
  class Selection {
   public:
    /// Throws kDeviceError in a forked child, and DeviceFault if the GPU refuses a context.
    explicit Selection(const Gpu& gpu);
    Selection(const Selection&) = delete;
    Selection& operator=(const Selection&) = delete;
    ~Selection();

   private:
    std::optional<platform::PreviousDevice> previous_;
  };

  explicit Gpu(int ordinal) : ordinal_(ordinal) {}

  [[nodiscard]] int ordinal() const noexcept { return ordinal_; }

  /// Whether this is a forked child of the process that found the GPU.
  [[nodiscard]] bool is_inherited() const noexcept { return generation_ != fork_generation(); }

  /// Runs clean-up with the GPU current. In a forked child, or once the GPU is lost, there is
  /// nothing to clean up.
  template <class Action>
  void clean_up(Action action) const noexcept {
    try {
      const Selection selection(*this);
      action();
    } catch (...) {  // NOLINT(bugprone-empty-catch)
    }
  }

 private:
  int ordinal_;
  unsigned generation_ = fork_generation();
};

/// A GPU event. Construct it with the GPU current.
class GpuEvent final : public compute::Event {
 public:
  explicit GpuEvent(Gpu gpu, bool timed = false)
      : gpu_(gpu), handle_(platform::create_event(timed)) {}
  GpuEvent(const GpuEvent&) = delete;
  GpuEvent& operator=(const GpuEvent&) = delete;
  ~GpuEvent() override;

  [[nodiscard]] platform::EventHandle handle() const noexcept { return handle_; }
  [[nodiscard]] bool done() const override;
  void order_before(Stream stream) const override;

 private:
  Gpu gpu_;
  platform::EventHandle handle_;
  mutable std::atomic<bool> passed_{false};
};

}  // namespace nearfield::gpu
