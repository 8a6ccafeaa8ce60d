#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

namespace nearfield::compute {

enum class MemoryKind : std::uint8_t {
  kDevice,   ///< The device's own memory.
  kStaging,  ///< Host memory that the device can also read and write.
};

/// One allocation from a back end.
struct Allocation {
  void* handle = nullptr;     ///< The back end's handle; often a device address.
  std::byte* host = nullptr;  ///< The host address; null if the host cannot reach it.
  std::size_t size = 0;
  MemoryKind memory_kind = MemoryKind::kDevice;
};

/// A range of an allocation, which it keeps alive. An empty buffer stands for "none".
class Buffer {
 public:
  Buffer() = default;
  Buffer(std::shared_ptr<const Allocation> allocation, std::size_t size)
      : allocation_(std::move(allocation)), size_(size) {}

  /// Wraps the caller's memory on a GPU or, if `on_host`, on the host. The buffer keeps `owner`
  /// alive.
  [[nodiscard]] static Buffer borrow(const void* address, std::size_t size, bool on_host,
                                     std::shared_ptr<const void> owner = {});

  explicit operator bool() const noexcept { return allocation_ != nullptr; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  /// The size of the whole allocation, which the allocator may have rounded up.
  [[nodiscard]] std::size_t allocated() const noexcept {
    return allocation_ ? allocation_->size : 0;
  }
  [[nodiscard]] std::shared_ptr<const void> owner() const noexcept { return allocation_; }

  [[nodiscard]] Buffer slice(std::size_t offset, std::size_t size) const {
    Buffer part(allocation_, size);
    part.offset_ = offset_ + offset;
    return part;
  }
  /// The rest of the buffer after `offset` bytes.
  [[nodiscard]] Buffer from(std::size_t offset) const {
    return allocation_ ? slice(offset, size_ - offset) : Buffer();
  }

  /// Views staging memory as a buffer of the CPU device. A GPU's handle for that memory need not be
  /// its host address.
  [[nodiscard]] Buffer on_host() const {
    return address() == host() ? *this : borrow(host(), size_, true, allocation_);
  }

  /// The buffer's host address; null if the host cannot reach it.
  template <class T = std::byte>
  [[nodiscard]] T* host() const noexcept {
    return allocation_ ? offset_from<T>(allocation_->host) : nullptr;
  }

  /// The buffer's device address, for back ends whose handles are addresses.
  template <class T = std::byte>
  [[nodiscard]] T* address() const noexcept {
    return allocation_ ? offset_from<T>(static_cast<std::byte*>(allocation_->handle)) : nullptr;
  }

 private:
  template <class T>
  [[nodiscard]] T* offset_from(std::byte* base) const noexcept {
    return base != nullptr ? reinterpret_cast<T*>(base + static_cast<std::ptrdiff_t>(offset_))
                           : nullptr;
  }

  std::shared_ptr<const Allocation> allocation_;
  std::size_t offset_ = 0;
  std::size_t size_ = 0;
};

}  // namespace nearfield::compute
