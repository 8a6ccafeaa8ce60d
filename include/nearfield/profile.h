#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace nearfield {

/// How a GPU's memory-bound scan splits its work. 0 leaves the choice to nearfield. The settings
/// affect only speed and the last bits of a score. The CPU and Vulkan ignore them.
struct ScanConfig {
  unsigned block_size = 0;     ///< Threads per block: 128, 256 or 512.
  unsigned rows_per_warp = 0;  ///< Rows that 32 lanes read side by side: 1, 2 or 4.
  unsigned load_width = 0;     ///< Bytes per load: 4, 8 or 16.

  friend bool operator==(const ScanConfig&, const ScanConfig&) = default;
};

/// What one GPU kernel used during a call. Vulkan leaves the fields after `block_size` at 0.
struct KernelReport {
  std::string name{};
  std::size_t launches = 0;
  double seconds = 0;  ///< On the device, over all launches.
  unsigned block_size = 0;
  unsigned registers = 0;         ///< Per thread.
  std::size_t shared_memory = 0;  ///< Bytes per block.
  std::size_t spilled_bytes = 0;  ///< Local memory per thread: spilled registers and stack.
  double occupancy = 0;           ///< The fraction of a multiprocessor's threads that it can fill.
};

/// What most of a search's time goes to. kLaunch is all the overhead outside its kernels.
enum class Bottleneck : std::uint8_t { kMemory, kCompute, kLaunch };

[[nodiscard]] std::string_view to_string(Bottleneck bottleneck) noexcept;

/// Times are in seconds, from the call until the host has seen the work complete.
struct Measurement {
  double search_seconds = 0;  ///< The whole search.
  double scan_seconds = 0;    ///< The scan or walk, with the queries already prepared.
  double read_seconds = 0;    ///< Only reading the rows, in the pattern of a one-query scan.
  std::size_t bytes = 0;      ///< The size of the rows that `read_seconds` covers.
  std::vector<KernelReport> kernels{};  ///< Empty on the CPU.
  double launch_seconds = 0;  ///< Launch overhead: the time of the smallest possible scan.
  double bandwidth = 0;       ///< Bytes of rows scanned per second; 0 for a graph walk.
  Bottleneck bottleneck = Bottleneck::kLaunch;
  std::string advice{};  ///< Why that is the bottleneck, and what to try.
};

struct Trial {
  ScanConfig config{};
  double seconds = 0;
};

}  // namespace nearfield
