#pragma once

#include <exception>
#include <filesystem>
#include <string>

#include "server/http/message.h"

namespace nearfield::server {

/// What a client is told of an exception.
struct Explanation {
  Status status = Status::kInternalError;
  std::string message{};  ///< Valid UTF-8, which names files without the served folder.
};

/// Also logs the errors that are no fault of the client's.
[[nodiscard]] Explanation explain(const std::exception_ptr& thrown,
                                  const std::filesystem::path& folder);

}  // namespace nearfield::server
