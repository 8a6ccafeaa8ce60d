// What every call of Qdrant's API has around it.
#pragma once

#include <string_view>

#include "nearfield/collection.h"
#include "server/http/message.h"

namespace nearfield::server::qdrant {

/// A response whose "result" is that JSON.
[[nodiscard]] Response success(const Request& request, std::string_view result);
[[nodiscard]] Response failure(Status status, std::string_view message);

/// The request's `timeout` parameter, and its interrupt.
[[nodiscard]] CallOptions call_options(const Request& request);

}  // namespace nearfield::server::qdrant
