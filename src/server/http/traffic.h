#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include "server/http/route.h"

namespace nearfield::server {

/// Counts and times requests. Each I/O thread has its own, so they do not contend. Thread-safe.
class Traffic {
 public:
  /// `route` is null for a request that has none, and must otherwise outlive this object.
  void count(const Route* route, Status status, std::chrono::duration<double> time);
  void add(const Traffic& other);

  /// The counts in Prometheus's text format.
  [[nodiscard]] std::string prometheus() const;

 private:
  /// The upper bounds of the histogram's buckets, in seconds.
  static constexpr std::array kBounds{0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025,
                                      0.05,   0.1,     0.25,   0.5,   1.0,    2.5,   10.0, 60.0};

  struct Counts {
    std::map<Status, std::uint64_t> statuses;
    std::array<std::uint64_t, kBounds.size() + 1> buckets{};
    double seconds = 0;
  };

  mutable std::mutex mutex_;
  std::map<const Route*, Counts> routes_;
};

}  // namespace nearfield::server
