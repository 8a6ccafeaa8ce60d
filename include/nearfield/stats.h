#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace nearfield {

/// The calls of one kind that one device answered. Times are the caller's, in seconds, so a call
/// that does not wait for a GPU is timed until it returns.
struct CallStats {
  std::string operation{};
  std::string device{};
  std::uint64_t calls = 0;   ///< Calls that succeeded. `items` and the times cover only these.
  std::uint64_t errors = 0;  ///< Calls that threw.
  std::uint64_t items = 0;   ///< Queries, or rows for an operation that has no queries.
  double seconds = 0;
  double throughput = 0;  ///< `items` divided by `seconds`.
  double p50 = 0;         ///< Percentiles of a call's time, to within 7%.
  double p90 = 0;
  double p99 = 0;
};

/// The bytes that nearfield holds on one device.
struct MemoryStats {
  std::string device{};
  std::size_t rows = 0;
  std::size_t graphs = 0;
  std::size_t filters = 0;
  std::size_t results = 0;
  std::size_t scratch = 0;
  std::size_t pooled = 0;  ///< Kept for reuse.
  std::size_t total = 0;   ///< The sum of the fields above.
  std::size_t peak = 0;    ///< The highest `total` since reset_stats.
  std::optional<std::size_t> limit{};
  std::size_t staging = 0;     ///< Host memory for transfers, which is not part of the total.
  std::uint64_t requests = 0;  ///< Buffers asked for.
  std::uint64_t reused = 0;    ///< Requests served from the pool. The CPU has no pool.
};

/// How device "auto" has used one GPU.
struct RoutingStats {
  std::string device{};
  std::uint64_t to_gpu = 0;  ///< With `to_cpu`: where the calls went that either could answer.
  std::uint64_t to_cpu = 0;
  std::uint64_t streamed = 0;   ///< Searches that streamed rows from the host through the GPU.
  std::uint64_t fallbacks = 0;  ///< Calls that went to the CPU as the GPU was full or had failed.
  std::uint64_t failures = 0;   ///< GPU faults, other than running out of memory.
  std::uint64_t spilled_bytes = 0;   ///< Moved from the GPU to the host.
  std::uint64_t returned_bytes = 0;  ///< Moved back to the GPU.
  bool in_use = true;                ///< False during the back-off period after repeated faults.
};

struct Stats {
  std::vector<CallStats> calls{};
  std::vector<MemoryStats> memory{};
  std::vector<RoutingStats> routing{};

  /// These statistics in Prometheus's text format.
  [[nodiscard]] std::string prometheus() const;
};

/// What has happened in this process since reset_stats. Touches no GPU.
[[nodiscard]] Stats stats();

/// Zeroes the counts, and lowers each peak to what is held now.
void reset_stats();

}  // namespace nearfield
