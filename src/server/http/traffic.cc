#include "server/http/traffic.h"

#include <algorithm>
#include <iomanip>

#include "server/http/router.h"

namespace nearfield::server {

void Traffic::count(const Route* route, Status status, std::chrono::duration<double> time) {
  const std::scoped_lock lock(mutex_);
  Counts& counts = routes_[route];
  ++counts.statuses[status];
  ++counts.buckets[std::ranges::lower_bound(kBounds, time.count()) - kBounds.begin()];
  counts.seconds += time.count();
}

void Traffic::add(const Traffic& other) {
  const std::scoped_lock lock(mutex_, other.mutex_);
  for (const auto& [route, counts] : other.routes_) {
    Counts& sum = routes_[route];
    for (const auto& [status, requests] : counts.statuses) {
      sum.statuses[status] += requests;
    }
    std::ranges::transform(sum.buckets, counts.buckets, sum.buckets.begin(), std::plus());
    sum.seconds += counts.seconds;
  }
}

std::string Traffic::prometheus() const {
  constexpr std::string_view kTotal = "nearfield_http_requests_total";
  constexpr std::string_view kTime = "nearfield_http_request_seconds";
  std::string totals =
      concat("# HELP ", kTotal, " Requests answered.\n# TYPE ", kTotal, " counter\n");
  std::string times = concat("# HELP ", kTime, " Time from a request's headers to its answer.\n",
                             "# TYPE ", kTime, " histogram\n");
  const std::scoped_lock lock(mutex_);
  for (const auto& [route, counts] : routes_) {
    const std::string labels = route == nullptr ? R"({method="",route="")"
                                                : concat("{method=\"", name_of(route->verb),
                                                         "\",route=\"", route->pattern, '"');
    for (const auto& [status, requests] : counts.statuses) {
      totals += concat(kTotal, labels, ",status=\"", static_cast<int>(status), "\"} ", requests);
      totals += '\n';
    }
    std::uint64_t requests = 0;
    for (std::size_t bucket = 0; bucket < counts.buckets.size(); ++bucket) {
      requests += counts.buckets[bucket];
      const std::string bound = bucket < kBounds.size() ? concat(kBounds[bucket]) : "+Inf";
      times += concat(kTime, "_bucket", labels, ",le=\"", bound, "\"} ", requests, '\n');
    }
    times += concat(kTime, "_sum", labels, "} ", std::setprecision(15), counts.seconds, '\n');
    times += concat(kTime, "_count", labels, "} ", requests, '\n');
  }
  return totals + times;
}

}  // namespace nearfield::server
