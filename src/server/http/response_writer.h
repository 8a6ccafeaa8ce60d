#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/platform/file.h"
#include "server/http/message.h"

namespace nearfield::server {

/// Turns a response into the pieces that are sent. A small response is one piece.
class ResponseWriter {
 public:
  /// Opens the response's file, if it has one.
  explicit ResponseWriter(Response response);

  [[nodiscard]] Status status() const noexcept { return response_.status; }

  /// A piece is valid until the next call.
  [[nodiscard]] std::string_view first_piece(bool keep_alive, bool with_body);
  [[nodiscard]] bool is_done() const noexcept { return sent_ == size_; }
  /// Whether `next_piece` reads a file, and so may block.
  [[nodiscard]] bool reads_file() const noexcept { return file_.has_value(); }
  [[nodiscard]] std::string_view next_piece();

 private:
  Response response_;
  std::optional<platform::File> file_;
  std::string piece_;
  std::uint64_t size_;
  std::uint64_t sent_ = 0;
};

}  // namespace nearfield::server
