#include "server/http/http2.h"

#include <cstddef>
#include <cstdint>

namespace nearfield::server {
namespace {

constexpr std::string_view kHttp2Preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
constexpr std::size_t kFrameHeadBytes = 9;

enum class Http2Frame : std::uint8_t { kHeaders = 1, kSettings = 4, kGoAway = 7 };

std::string big_endian(std::size_t value, int bytes) {
  std::string text;
  while (bytes-- > 0) {
    text += static_cast<char>(value >> (8 * bytes));
  }
  return text;
}

std::size_t from_big_endian(std::string_view bytes) {
  std::size_t value = 0;
  for (const char byte : bytes) {
    value = (value << 8) | static_cast<unsigned char>(byte);
  }
  return value;
}

std::string http2_frame(Http2Frame type, char flags, std::size_t stream,
                        const std::string& payload) {
  return big_endian(payload.size(), 3) + static_cast<char>(type) + flags + big_endian(stream, 4) +
         payload;
}

/// HPACK's uncompressed form, for a name and a value of under 127 bytes each.
std::string literal_header(const std::string& name, const std::string& value) {
  return '\0' + big_endian(name.size(), 1) + name + big_endian(value.size(), 1) + value;
}

std::string refusal_of_stream(std::size_t stream) {
  constexpr char kEndOfStreamAndHeaders = 0x5;
  const std::string headers =
      literal_header(":status", "505") + literal_header("content-type", "application/grpc") +
      literal_header("grpc-status", "12") +  // UNIMPLEMENTED
      literal_header("grpc-message",
                     "nearfield does not support gRPC or HTTP/2: use Qdrant's REST API, as with "
                     "prefer_grpc=False");
  return http2_frame(Http2Frame::kHeaders, kEndOfStreamAndHeaders, stream, headers) +
         http2_frame(Http2Frame::kGoAway, 0, 0, big_endian(stream, 4) + big_endian(0, 4));
}

}  // namespace

bool starts_http2(std::string_view input) { return input.starts_with(kHttp2Preface.substr(0, 14)); }

std::string_view http2_greeting() {
  constexpr char kAcknowledged = 0x1;
  static const std::string greeting = http2_frame(Http2Frame::kSettings, 0, 0, "") +
                                      http2_frame(Http2Frame::kSettings, kAcknowledged, 0, "");
  return greeting;
}

std::optional<std::string> http2_refusal(std::string_view input) {
  for (std::size_t at = kHttp2Preface.size(); at + kFrameHeadBytes <= input.size();
       at += kFrameHeadBytes + from_big_endian(input.substr(at, 3))) {
    if (static_cast<Http2Frame>(input[at + 3]) == Http2Frame::kHeaders) {
      return refusal_of_stream(from_big_endian(input.substr(at + 5, 4)));
    }
  }
  return std::nullopt;
}

}  // namespace nearfield::server
