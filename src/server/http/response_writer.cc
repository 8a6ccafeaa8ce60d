#include "server/http/response_writer.h"

#include <algorithm>
#include <span>
#include <utility>

#include "server/http/parser.h"

namespace nearfield::server {
namespace {

/// A client has its timeout anew for each piece.
constexpr std::size_t kResponsePieceBytes = std::size_t{256} << 10;

void append_header(std::string& head, std::string_view name, std::string_view value) {
  head.append(name).append(": ");
  // A line break in a value would start another header.
  head.append(value.substr(0, value.find_first_of("\r\n"))).append("\r\n");
}

}  // namespace

ResponseWriter::ResponseWriter(Response response)
    : response_(std::move(response)), size_(response_.body.size()) {
  if (!response_.file.empty()) {
    file_ = platform::File::open(response_.file, platform::File::Access::kRead);
    if (!file_) {
      throw HttpError(Status::kNotFound, response_.file.filename().string(), " does not exist");
    }
    size_ = file_->size();
  }
}

std::string_view ResponseWriter::first_piece(bool keep_alive, bool with_body) {
  constexpr std::size_t kUsualHeadBytes = 192;
  const bool is_whole = with_body && !file_ && size_ <= kResponsePieceBytes;
  piece_.reserve(kUsualHeadBytes + (is_whole ? size_ : 0));
  piece_.append("HTTP/1.1 ").append(std::to_string(static_cast<int>(status()))).append(" ");
  piece_.append(reason_phrase(status())).append("\r\nX-Content-Type-Options: nosniff\r\n");
  piece_.append(keep_alive ? "Connection: keep-alive\r\n" : "Connection: close\r\n");
  append_header(piece_, "Content-Type", response_.content_type);
  append_header(piece_, "Content-Length", std::to_string(size_));
  for (const auto& [name, value] : response_.headers) {
    append_header(piece_, name, value);
  }
  piece_.append("\r\n").append(is_whole ? std::string_view(response_.body) : "");
  sent_ = is_whole || !with_body ? size_ : 0;
  return piece_;
}

std::string_view ResponseWriter::next_piece() {
  const std::size_t bytes = std::min<std::uint64_t>(size_ - sent_, kResponsePieceBytes);
  const std::uint64_t start = std::exchange(sent_, sent_ + bytes);
  if (!file_) {
    return std::string_view(response_.body).substr(start, bytes);
  }
  piece_.resize(bytes);
  if (file_->read(start, std::as_writable_bytes(std::span(piece_))) != bytes) {
    fail(ErrorCode::kStorageError, file_->name().string(), " shrank while it was being sent");
  }
  return piece_;
}

}  // namespace nearfield::server
