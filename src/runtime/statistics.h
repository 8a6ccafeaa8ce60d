// Counts what nearfield::stats reports.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>

#include "compute/device.h"

namespace nearfield::runtime {

/// One public call: times it, counts it when it ends, and marks it for a profiler.
class Operation {
 public:
  enum Kind : std::uint8_t {
    kSearch,
    kNeighbors,
    kWithin,
    kScores,
    kGather,
    kTopk,
    kBuild,
    kLoad,
    kSave,
    kWrite,
    kKinds
  };

  /// Pass `start` if the clock has been read already, to save a short call from reading it again.
  Operation(Kind kind, std::size_t items, std::chrono::steady_clock::time_point start = {});
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;
  ~Operation();

  void set_items(std::size_t items) noexcept { items_ = items; }

  /// Sets the device of this thread's innermost operation. The default is the CPU.
  static void runs_on(const compute::Device& device) noexcept;

 private:
  Kind kind_;
  std::size_t items_;
  const compute::Device* device_ = nullptr;
  Operation* outer_;
  int exceptions_ = std::uncaught_exceptions();
  std::chrono::steady_clock::time_point start_;  ///< Zero if statistics are off.
};

void set_statistics(bool on) noexcept;

/// The counters behind RoutingStats.
struct RoutingCounts {
  std::atomic<std::uint64_t> to_gpu;
  std::atomic<std::uint64_t> to_cpu;
  std::atomic<std::uint64_t> streamed;
  std::atomic<std::uint64_t> fallbacks;
  std::atomic<std::uint64_t> failures;
  std::atomic<std::uint64_t> spilled_bytes;
  std::atomic<std::uint64_t> returned_bytes;
};

[[nodiscard]] RoutingCounts& routing_counts(const compute::Device& gpu);

}  // namespace nearfield::runtime
