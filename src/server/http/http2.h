// Just enough of HTTP/2 (RFC 9113) to tell a gRPC client, in words that it shows, to use REST.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace nearfield::server {

/// Whether a connection's first bytes are those of HTTP/2.
[[nodiscard]] bool starts_http2(std::string_view input);

/// What a server must send before a gRPC client makes a call.
[[nodiscard]] std::string_view http2_greeting();

/// Refuses the first call in `input`, which is all that the client has sent. Returns nullopt if
/// there is none yet.
[[nodiscard]] std::optional<std::string> http2_refusal(std::string_view input);

}  // namespace nearfield::server
