#pragma once

#include <cstdint>
#include <sstream>
#include <string>

#include "nearfield/error.h"

namespace nearfield {

/// Concatenates anything that can be written to a std::ostream.
template <class... Parts>
[[nodiscard]] std::string concat(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  (text << ... << parts);
  return text.str();
}

template <class... Parts>
[[noreturn]] void fail(ErrorCode code, const Parts&... parts) {
  throw Error(code, concat(parts...));
}

/// A GPU is out of memory or has failed. The call was valid, so the CPU might still answer it.
class DeviceFault : public Error {
 public:
  template <class... Parts>
  explicit DeviceFault(ErrorCode code, const Parts&... parts) : Error(code, concat(parts...)) {}

  [[nodiscard]] bool is_lack_of_memory() const noexcept {
    return code() == ErrorCode::kOutOfMemory;
  }
};

/// Throws kInvalidArgument, with the parts as its message.
template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  fail(ErrorCode::kInvalidArgument, parts...);
}

/// Throws kInvalidArgument for one row of the input. The message starts with `noun` and the row's
/// number.
template <class... Parts>
[[noreturn]] void refuse_row(const char* noun, std::uint64_t row, const Parts&... parts) {
  throw Error(ErrorCode::kInvalidArgument, concat(noun, " ", row, " ", parts...), row);
}

}  // namespace nearfield
