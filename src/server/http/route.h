#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "server/http/message.h"

namespace nearfield::server {

/// The key that a route needs, if the server has keys.
enum class Access : std::uint8_t { kPublic, kRead, kWrite };

/// Answers a request later. Call it exactly once, from any thread. Its argument then runs on the
/// connection's own thread, so it must not block. What that throws becomes the response.
using Reply = std::function<void(std::function<Response()>)>;

struct Route {
  Verb verb = Verb::kGet;
  std::string_view pattern{};  ///< Such as "/collections/{name}/points".
  Access access = Access::kWrite;
  /// Runs on a worker thread, and may block. What it throws becomes the response.
  std::function<Response(const Request&)> handle{};
  /// Optional. For a small body it is tried first, on the connection's thread, so it must not
  /// block. If it returns true it will call the Reply, and the request lives until then. If it
  /// returns false or throws, it must not.
  std::function<bool(const Request&, const Reply&)> try_without_blocking{};
  /// Whether the body goes to Request::upload, and has no limit but the disk's.
  bool takes_upload = false;
};

using Routes = std::vector<Route>;

}  // namespace nearfield::server
