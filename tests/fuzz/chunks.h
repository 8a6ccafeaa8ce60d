// A file of format 1 or 2 in a form that survives mutation: each chunk is a mark, the initial of
// its table, and its data. Positions, checksums and the history are left out.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace nearfield::fuzz {

inline constexpr std::string_view kChunkMark = "\n@@";

[[nodiscard]] std::string unseal_chunks(const std::filesystem::path& path);

/// Makes a file from mutated chunks, computing the positions, checksums and history to match.
void seal_chunks(std::string_view chunks, const std::filesystem::path& path);

/// Changes a file of these formats as another program could.
void run_sql(const std::filesystem::path& path, const std::string& sql);

}  // namespace nearfield::fuzz
