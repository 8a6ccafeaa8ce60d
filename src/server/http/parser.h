// Parses HTTP/1.1 requests. parser.cc is the only source that includes Beast.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "server/http/message.h"

namespace nearfield::server {

/// What the server uses of a request's first line and headers. A missing header is empty.
struct Head {
  std::string method{};
  std::string target{};
  std::string host{};
  std::string forwarded_host{};
  std::string origin{};
  std::string fetch_site{};  ///< Sec-Fetch-Site, in which a browser says who makes the request.
  std::string api_key{};
  std::string bearer_token{};
  std::string content_type{};
  std::string content_encoding{};  ///< Empty for "identity" too.
  std::optional<std::uint64_t> content_length{};
  bool expects_continue = false;
  bool keep_alive = false;
};

/// Parses one request after another. Throws HttpError for what is not HTTP.
class RequestParser {
 public:
  static constexpr std::size_t kMaxHeadBytes = std::size_t{32} << 10;

  RequestParser();
  ~RequestParser();

  /// Starts a request. Returns how many bytes its head takes, or 0 if `input` lacks some of them.
  [[nodiscard]] std::size_t read_head(std::string_view input);
  /// Appends to `body` what `input` has of it, and returns how many bytes of `input` that took.
  [[nodiscard]] std::size_t read_body(std::string_view input, std::string& body);

  [[nodiscard]] const Head& head() const noexcept { return head_; }
  /// Whether all of the latest request has been read.
  [[nodiscard]] bool is_done() const noexcept;

 private:
  class Impl;
  Head head_;
  std::unique_ptr<Impl> impl_;
};

/// Such as "Not Found".
[[nodiscard]] std::string_view reason_phrase(Status status);

}  // namespace nearfield::server
