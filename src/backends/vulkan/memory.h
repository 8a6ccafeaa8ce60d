#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "backends/vulkan/adapter.h"
#include "backends/vulkan/shaders/arguments.h"
#include "base/process.h"
#include "compute/buffer.h"

namespace nearfield::vulkan {

/// A handle is a device address with this bit flipped. Host code that mistakes one for a pointer
/// then fails on every driver, even on those whose device addresses are valid on the host.
inline constexpr Address kHandleBit = Address{1} << 62;

[[nodiscard]] inline Address address_of(const void* handle) noexcept {
  return handle != nullptr ? reinterpret_cast<std::uintptr_t>(handle) ^ kHandleBit : 0;
}

/// A buffer's address in shaders; 0 for an empty buffer.
[[nodiscard]] inline Address address_of(const compute::Buffer& buffer) noexcept {
  return address_of(buffer.address());
}

/// A buffer's position for transfer commands.
struct Span {
  VkBuffer buffer = VK_NULL_HANDLE;
  std::size_t offset = 0;

  [[nodiscard]] Span operator+(std::size_t bytes) const noexcept {
    return {buffer, offset + bytes};
  }
};

/// The memory types that suit a memory_kind, best first, and the size of their heaps.
struct MemoryChoice {
  MemoryChoice(const Adapter& adapter, compute::MemoryKind memory_kind);

  /// How much more memory the driver would grant this process, if it reports a budget.
  [[nodiscard]] std::optional<std::size_t> budget_left(const Adapter& adapter) const;

  std::vector<std::uint32_t> types;
  std::vector<std::uint32_t> heaps;
  std::size_t bytes = 0;
};

/// A device's allocations. Each is one VkBuffer. Shaders take addresses, so the limit on the size
/// of a binding does not apply. Thread-safe.
class Memory {
 public:
  Memory(const Adapter& adapter, VkDevice device);
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory();

  [[nodiscard]] compute::Allocation allocate(std::size_t size, compute::MemoryKind memory_kind);
  /// The device must have finished with the allocation.
  void release(const compute::Allocation& allocation) noexcept;

  /// Allocates a uint in staging memory, which the Allocator does not count. It is released with
  /// the buffer.
  [[nodiscard]] compute::Buffer allocate_word();

  [[nodiscard]] std::size_t free_bytes() const;

  /// The VkBuffer and offset of `buffer`; nullopt for ordinary host memory.
  [[nodiscard]] std::optional<Span> find(const compute::Buffer& buffer) const;

 private:
  struct Piece;

  const Adapter& adapter_;
  VkDevice device_;
  unsigned generation_ = fork_generation();
  MemoryChoice for_device_;
  MemoryChoice for_staging_;

  mutable std::mutex mutex_;
  std::map<Address, std::unique_ptr<Piece>> pieces_;
  std::size_t device_bytes_ = 0;
};

}  // namespace nearfield::vulkan
