// How the POSIX and Windows sources report to the observer of observe_file_changes. Each function
// passes on what the observer throws, and costs one relaxed load if there is no observer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>

#include "base/platform/file.h"

namespace nearfield::platform {

void announce(FileChange::Kind kind, const std::filesystem::path& path);
void announce(FileChange::Kind kind, const File& file, std::uint64_t offset = 0,
              std::span<const std::byte> bytes = {});
void announce_rename(const std::filesystem::path& from, const std::filesystem::path& to);

}  // namespace nearfield::platform
