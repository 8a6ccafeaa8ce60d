#pragma once

#include <cstddef>
#include <optional>

namespace nearfield {

/// The bytes of RAM that the host has. Empty if the system does not tell.
[[nodiscard]] std::optional<std::size_t> total_host_memory();

/// The bytes that can be allocated now without swapping: free memory, and the page cache that the
/// system would give up. Empty if the system does not tell.
[[nodiscard]] std::optional<std::size_t> available_host_memory();

}  // namespace nearfield
