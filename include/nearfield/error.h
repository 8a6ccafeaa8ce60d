#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>

namespace nearfield {

enum class ErrorCode : std::uint8_t {
  kInvalidArgument,  ///< The call was refused, and nothing changed.
  kOutOfMemory,      ///< Host or device memory ran out. Existing objects stay usable.
  kTimeout,          ///< The call's timeout passed.
  kStorageError,     ///< A file could not be read or written.
  kBusy,             ///< A file is locked or a queue is full. Try again later.
  kDeviceError,      ///< A device is missing or has failed.
};

/// What nearfield throws. Exceptions from the caller's own callbacks pass through unchanged.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message, std::optional<std::uint64_t> row = {})
      : std::runtime_error(message), code_(code), row_(row) {}

  [[nodiscard]] ErrorCode code() const noexcept { return code_; }

  /// The position of the bad row or query in the call's input, if the error concerns one.
  [[nodiscard]] std::optional<std::uint64_t> row() const noexcept { return row_; }

 private:
  ErrorCode code_;
  std::optional<std::uint64_t> row_;
};

}  // namespace nearfield
