#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace nearfield {

/// The usual text of a UUID, such as "8932f937-d72c-4106-c12f-20bd9faed9f6".
[[nodiscard]] inline std::string format_uuid(std::span<const std::byte, 16> bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (std::size_t index = 0; index < bytes.size(); ++index) {
    if (index == 4 || index == 6 || index == 8 || index == 10) {
      text += '-';
    }
    const auto byte = std::to_integer<unsigned>(bytes[index]);
    text += {kDigits[byte / 16], kDigits[byte % 16]};
  }
  return text;
}

}  // namespace nearfield
