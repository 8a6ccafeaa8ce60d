#pragma once

#include <string>

#include "nearfield/server.h"
#include "server/http/parser.h"
#include "server/http/route.h"

namespace nearfield::server {

/// Decides from a request's head whether it may go on. Thread-safe.
class Guard {
 public:
  /// Refuses a key that no client could send, and an `address` that others can reach without one.
  Guard(const ServerOptions& options, const std::string& address);

  /// Throws HttpError unless the request may use a route with that access.
  void check(const Head& head, Access access, bool is_encrypted) const;

 private:
  [[nodiscard]] bool has_keys() const noexcept { return !api_key_.empty() || !read_key_.empty(); }
  void check_host(const Head& head) const;
  void check_key(const Head& head, Access access) const;

  std::string host_;
  std::string api_key_;
  std::string read_key_;
  bool is_read_only_;
  bool needs_tls_;
};

}  // namespace nearfield::server
