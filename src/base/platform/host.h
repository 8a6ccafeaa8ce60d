// What the operating system says about this machine. nullopt means that it does not say.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>

namespace nearfield::platform {

/// The cores that this process may use, by its affinity and its container's quota; 0 if unknown.
/// Too slow to call for each search.
[[nodiscard]] std::size_t allowed_cores();

/// The host's RAM in bytes.
[[nodiscard]] std::optional<std::size_t> total_host_memory();

/// The host's RAM, or less if this process's container or its data limit (RLIMIT_DATA) allows less.
[[nodiscard]] std::optional<std::size_t> allowed_memory();

/// The bytes that can be allocated now without swapping: free memory, and the page cache that the
/// system can reclaim.
[[nodiscard]] std::optional<std::size_t> available_host_memory();

/// Whether a file is on another machine, or on a file system that may fetch it from one.
[[nodiscard]] bool is_on_network(const std::filesystem::path& path) noexcept;

/// The processor's model, as its maker names it.
[[nodiscard]] std::optional<std::string> processor_name();

/// Such as "x86_64" or "aarch64".
[[nodiscard]] std::optional<std::string> processor_architecture();

}  // namespace nearfield::platform
