#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/errors.h"
#include "compute/allocator.h"

namespace nearfield::test {

/// A device that has a limit on its memory, and passes its fences only when it is told to.
class FakeSource final : public compute::MemorySource {
 public:
  explicit FakeSource(bool is_asynchronous = true, std::size_t limit = SIZE_MAX)
      : is_asynchronous_(is_asynchronous), limit_(limit) {}

  /// The bytes that have been acquired and not released.
  [[nodiscard]] std::size_t outstanding() const { return outstanding_; }

  void pass_fences() {
    for (const auto& fence : fences_) {
      fence->is_passed = true;
    }
  }

  compute::Allocation acquire(std::size_t size, compute::MemoryKind memory_kind) override {
    if (size > limit_ - outstanding_) {
      fail(ErrorCode::kOutOfMemory, "the fake device is full");
    }
    outstanding_ += size;
    // Addresses are never used twice, and never read.
    next_address_ += size;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return {
        .handle = reinterpret_cast<void*>(next_address_), .size = size, .memory_kind = memory_kind};
  }
  void release(const compute::Allocation& allocation) noexcept override {
    outstanding_ -= allocation.size;
  }
  [[nodiscard]] bool is_asynchronous() const noexcept override { return is_asynchronous_; }
  compute::EventPtr fence() override { return fences_.emplace_back(std::make_shared<Fence>()); }

 private:
  struct Fence final : compute::Event {
    bool is_passed = false;

    [[nodiscard]] bool done() const override { return is_passed; }
    void order_before(Stream /*stream*/) const override {}
  };

  bool is_asynchronous_;
  std::size_t limit_;
  std::size_t outstanding_ = 0;
  std::uintptr_t next_address_ = 0;
  std::vector<std::shared_ptr<Fence>> fences_;
};

}  // namespace nearfield::test
