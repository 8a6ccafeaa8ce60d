#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace nearfield::platform {

[[nodiscard]] std::uint64_t process_id() noexcept;

/// Functions to run around every fork. Any may be null.
struct ForkHandlers {
  void (*before)() = nullptr;
  void (*in_parent)() = nullptr;
  void (*in_child)() = nullptr;
};

/// Registers the handlers for the life of the process. Returns false if the system has no fork, or
/// no memory for them.
bool on_fork(const ForkHandlers& handlers) noexcept;

/// Writes a message of at most 512 bytes, in one piece, to a pipe's file descriptor. Waits while
/// the pipe is full, and drops the message if writing fails.
void write_to_pipe(int descriptor, std::span<const std::byte> message) noexcept;

}  // namespace nearfield::platform
