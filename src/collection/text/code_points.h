// Reads and writes UTF-8 a character at a time.
#pragma once

#include <utf8proc.h>

#include <array>
#include <string>
#include <string_view>

namespace nearfield::collection {

using CodePoint = utf8proc_int32_t;

/// Removes the first character of `text`, and returns it. A byte that is not UTF-8 is a space.
inline CodePoint take_code_point(std::string_view& text) {
  CodePoint point = 0;
  const utf8proc_ssize_t bytes = utf8proc_iterate(
      reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &point);
  text.remove_prefix(bytes > 0 ? bytes : 1);
  return bytes > 0 ? point : ' ';
}

inline void append_code_point(std::string& text, CodePoint point) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  text.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(point, bytes.data()));
}

}  // namespace nearfield::collection
