#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace nearfield {

/// How a GPU's memory-bound scan splits its work. 0 leaves the choice to nearfield. It changes
/// speed and the last bits of a score, nothing else. The CPU and Vulkan have no use for it.
struct ScanConfig {
  unsigned block_size = 0;     ///< Threads a block: 128, 256 or 512.
  unsigned rows_per_warp = 0;  ///< Rows that 32 lanes read side by side: 1, 2 or 4.
  unsigned load_width = 0;     ///< Bytes a load: 4, 8 or 16.

  friend bool operator==(const ScanConfig&, const ScanConfig&) = default;
};

/// What one GPU kernel used during a call. Vulkan tells nothing past the block size.
struct KernelReport {
  std::string name{};
  std::size_t launches = 0;
  double seconds = 0;  ///< On the device, over all launches.
  unsigned block_size = 0;
  unsigned registers = 0;         ///< Of a thread.
  std::size_t shared_memory = 0;  ///< Bytes of a block.
  std::size_t spilled_bytes = 0;  ///< Local memory of a thread: spilled registers and stack.
  double occupancy = 0;           ///< The share of a multiprocessor's threads that it can fill.
};

/// What most of a search's time goes to. kLaunch is all that surrounds its kernels.
enum class Bottleneck : std::uint8_t { kMemory, kCompute, kLaunch };

[[nodiscard]] std::string_view to_string(Bottleneck bottleneck) noexcept;

/// Times are in seconds, from the call until the host has seen the work complete.
struct Measurement {
  double search_seconds = 0;  ///< The whole search.
  double scan_seconds = 0;    ///< The scan or walk, with the queries already prepared.
  double read_seconds = 0;    ///< Only reading the rows, in the pattern of a one-query scan.
  std::size_t bytes = 0;      ///< The size of those rows.
  std::vector<KernelReport> kernels{};  ///< Empty on the CPU.
  double launch_seconds = 0;            ///< The smallest scan that there is.
  double bandwidth = 0;  ///< The bytes of rows that the scan covers in a second; 0 for a walk.
  Bottleneck bottleneck = Bottleneck::kLaunch;
  std::string advice{};  ///< Why, and what to try.
};

struct Trial {
  ScanConfig config{};
  double seconds = 0;
};

}  // namespace nearfield
