// A collection's file in a form that survives mutation: each chunk is a mark, the initial of its
// table, and its data. Positions, checksums and the history are left out.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace nearfield::fuzz {

inline constexpr std::string_view kChunkMark = "\n@@";

[[nodiscard]] std::string unseal(const std::filesystem::path& path);

/// Makes a file from mutated chunks, computing the positions, checksums and history to match.
void seal(std::string_view chunks, const std::filesystem::path& path);

}  // namespace nearfield::fuzz
