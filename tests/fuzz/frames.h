// A collection's file in a form that survives mutation: each frame is a mark, a byte with its type,
// and its payload. The header, the slots, sizes, gaps and checksums are left out. Frames belong to
// field 0, until one of the type 255 gives the number of another in its only byte.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace nearfield::fuzz {

inline constexpr std::string_view kFrameMark = "\n@@";

[[nodiscard]] std::string unseal_frames(const std::filesystem::path& path);

/// The bytes of a file with these frames and a final commit, with checksums to match.
[[nodiscard]] std::string seal_frames(std::string_view frames);

}  // namespace nearfield::fuzz
