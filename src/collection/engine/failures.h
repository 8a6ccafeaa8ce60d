// How writes and compactions meet a lack of room or time.
#pragma once

#include <cstdint>
#include <new>
#include <optional>
#include <string>

#include "base/errors.h"
#include "base/platform/file.h"

namespace nearfield::collection {

/// Calls `work`, which writes about so many bytes, and adds to a file's error what it needs.
template <class Work>
void explain_file_errors(std::uint64_t bytes, bool replaces, const Work& work) {
  try {
    work();
  } catch (const platform::FileError& error) {
    fail(ErrorCode::kStorageError, error.what(),
         replaces ? "; this write makes a new file beside it, and renames that into place" : "",
         error.cause() == std::errc::no_space_on_device
             ? concat("; it needs about ", (bytes >> 20) + 1, " MiB of free space")
             : "");
  }
}

/// Calls `work`. Returns the message if that failed for lack of memory, disk or time, and throws
/// any other error.
template <class Work>
[[nodiscard]] std::optional<std::string> shortage_in(const Work& work) {
  try {
    work();
    return std::nullopt;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kOutOfMemory && error.code() != ErrorCode::kStorageError &&
        error.code() != ErrorCode::kTimeout) {
      throw;
    }
    return error.what();
  } catch (const std::bad_alloc&) {
    return "there is not enough memory";
  }
}

}  // namespace nearfield::collection
