#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "server/http/route.h"

namespace nearfield::server {

/// Such as "GET".
[[nodiscard]] std::string_view name_of(Verb verb);

/// Finds the route of a request. A literal segment is preferred to a {placeholder}. Thread-safe.
class Router {
 public:
  explicit Router(Routes routes);

  [[nodiscard]] const Routes& routes() const noexcept { return routes_; }

  /// Returns null if there is no such route. HEAD finds the routes of GET.
  [[nodiscard]] const Route* find(std::string_view method, std::string_view target) const;
  /// The methods that have a route for `target`, as in "GET, PUT".
  [[nodiscard]] std::string methods_of(std::string_view target) const;

 private:
  Routes routes_;
  std::vector<std::vector<std::string_view>> patterns_;  ///< The segments of each route's pattern.
};

/// Sets the request's `segments` and `parameters`. Refuses any that is not percent-encoded UTF-8.
void read_target(const Route& route, std::string_view target, Request& request);

}  // namespace nearfield::server
