#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace nearfield::server {

[[nodiscard]] std::array<std::uint8_t, 20> sha1_of(std::string_view bytes);

/// The SHA-256 of a file, in lower-case hexadecimal digits.
[[nodiscard]] std::string sha256_of_file(const std::filesystem::path& path);

}  // namespace nearfield::server
