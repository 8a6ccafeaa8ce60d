// Files as read-only memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>

#include "base/platform/file.h"

namespace nearfield::platform {

/// Bytes of a file, which last as long as any copy of `owner`. Reading them kills the process if
/// the file has been cut short meanwhile.
struct Mapping {
  std::span<const std::byte> bytes{};
  std::shared_ptr<const void> owner{};
};

/// Maps `size` bytes from `offset` on, and perhaps more, which may be read once the file has grown.
/// Returns no bytes if `path` no longer leads to the file `id`. It opens the file for itself, since
/// a mapping would keep the locks of a File alive. Throws FileError.
[[nodiscard]] Mapping map_file(const std::filesystem::path& path, FileId id, std::uint64_t offset,
                               std::size_t size);

/// Advises the system that mapped bytes will be read here and there, so that it does not read
/// ahead.
void advise_random_access(std::span<const std::byte> bytes) noexcept;
/// Has the system start to read mapped bytes from the disk, all at once and not page by page.
void read_ahead(std::span<const std::byte> bytes) noexcept;

}  // namespace nearfield::platform
