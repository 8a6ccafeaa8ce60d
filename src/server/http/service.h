#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <filesystem>
#include <string_view>

#include "server/http/guard.h"
#include "server/http/quota.h"
#include "server/http/router.h"
#include "server/http/workers.h"

namespace nearfield::server {

/// Builds the response for an error, in the form that the API's clients expect.
using ErrorPage = Response (*)(Status status, std::string_view message);

/// What all the connections of a server share. Thread-safe.
struct Service {
  const Guard guard;
  const Router router;
  const ErrorPage error_page;
  const std::filesystem::path folder;
  const std::size_t max_body_bytes;
  const std::chrono::steady_clock::duration client_timeout;

  Quota connections;
  /// Connections past that limit, which are kept only to be refused, or to answer a health check.
  Quota surplus_connections;
  /// The bytes of large bodies in memory, both requests' and responses'.
  Quota buffered_bytes;
  /// Writes wait for disks and for each other, so reads have threads of their own.
  Workers readers;
  Workers writers;

  std::atomic<bool> is_draining{false};
  std::atomic<bool> is_out_of_time{false};  ///< The time for draining has passed.
};

}  // namespace nearfield::server
