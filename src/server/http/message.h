// Requests and responses, as handlers see them. Nothing here depends on the HTTP library.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "nearfield/types.h"

namespace nearfield::server {

enum class Verb : std::uint8_t { kGet, kPost, kPut, kPatch, kDelete };

enum class Status : std::uint16_t {
  kOk = 200,
  kBadRequest = 400,
  kUnauthorized = 401,
  kForbidden = 403,
  kNotFound = 404,
  kMethodNotAllowed = 405,
  kRequestTimeout = 408,
  kConflict = 409,
  kContentTooLarge = 413,
  kUnsupportedMediaType = 415,
  kUnprocessable = 422,
  kTooManyRequests = 429,
  kHeadersTooLarge = 431,
  kInternalError = 500,
  kUnavailable = 503,
  kInsufficientStorage = 507,
};

struct Request {
  /// The values of the route's {placeholders}, in order, and the query's parameters. Both are
  /// percent-decoded.
  std::vector<std::string> segments{};
  std::map<std::string, std::string, std::less<>> parameters{};
  std::string content_type{};
  std::string body{};
  /// For a route that takes an upload: a temporary file that has the body, in place of `body`.
  std::filesystem::path upload{};
  std::chrono::steady_clock::time_point received{};
  /// Throws once the server has run out of time to stop and, unless the route writes, once the
  /// client has gone. Pass it to calls that may take long.
  Interrupt interrupt{};

  [[nodiscard]] std::optional<std::string_view> parameter(std::string_view name) const {
    const auto found = parameters.find(name);
    return found == parameters.end() ? std::nullopt
                                     : std::optional<std::string_view>(found->second);
  }
};

struct Response {
  Status status = Status::kOk;
  std::string_view content_type = "application/json";
  std::string body{};
  std::filesystem::path file{};  ///< If set, it is sent in place of `body`.
  std::vector<std::pair<std::string, std::string>> headers{};
};

/// An error whose status is known where it is thrown. That of an Error follows from its code.
class HttpError : public std::runtime_error {
 public:
  template <class... Parts>
  explicit HttpError(Status status, const Parts&... parts)
      : std::runtime_error(concat(parts...)), status_(status) {}

  [[nodiscard]] Status status() const noexcept { return status_; }

 private:
  Status status_;
};

}  // namespace nearfield::server
