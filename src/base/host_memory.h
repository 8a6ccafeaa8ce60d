#pragma once

#include <cstddef>
#include <optional>

namespace nearfield {

/// The host's RAM in bytes; nullopt if the system does not report it.
[[nodiscard]] std::optional<std::size_t> total_host_memory();

/// The bytes that can be allocated now without swapping: free memory, and the page cache that the
/// system can reclaim. nullopt if the system does not report it.
[[nodiscard]] std::optional<std::size_t> available_host_memory();

}  // namespace nearfield
