#pragma once

#include <cstddef>

#include "compute/allocator.h"
#include "compute/buffer.h"

namespace nearfield::compute {

/// An arena of scratch memory for the work on one queue: a stack that grows to the most that a call
/// has needed, after which calls allocate nothing. For one thread at a time.
class Workspace {
 public:
  /// On destruction, frees what was taken since construction. The queue runs in order, so later
  /// work may take the same memory at once. The host must not write staging memory that enqueued
  /// work has yet to use.
  class Scope {
   public:
    explicit Scope(Workspace& workspace) : workspace_(workspace), top_(workspace.top_) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { workspace_.top_ = top_; }

   private:
    Workspace& workspace_;
    std::size_t top_;
  };

  Workspace(Allocator& allocator, MemoryKind memory_kind)
      : allocator_(allocator), memory_kind_(memory_kind) {}

  /// Uninitialised room for `count` elements, aligned to 64 bytes or more. Keep the buffer until
  /// the last operation that uses it is enqueued. Throws kOutOfMemory.
  template <class T = std::byte>
  [[nodiscard]] Buffer take(std::size_t count) {
    return take_bytes(count * sizeof(T));
  }

  /// How much of `wanted` bytes to take, for work that can make do with less: at most three
  /// quarters of the workspace's spare room, or a quarter of the device's available memory.
  [[nodiscard]] std::size_t affordable(std::size_t wanted) const noexcept;

  /// The bytes that the workspace holds between calls.
  [[nodiscard]] std::size_t size() const noexcept { return memory_.allocated(); }

  /// The bytes that a workspace holds after taking `size` bytes at once.
  [[nodiscard]] static std::size_t size_for(std::size_t size) noexcept;

  /// Releases the memory. Buffers already taken stay valid.
  void release() noexcept { memory_ = {}; }

 private:
  [[nodiscard]] Buffer take_bytes(std::size_t size);

  Allocator& allocator_;
  MemoryKind memory_kind_;
  Buffer memory_;
  std::size_t top_ = 0;
};

}  // namespace nearfield::compute
