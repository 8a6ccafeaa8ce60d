#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include "compute/device.h"

namespace nearfield::gpu {

/// Settings that choose a scan's kernels. They change speed, never results; tests vary them to
/// reach every path with small inputs.
struct Tuning {
  /// Use Hopper's GEMM kernel where the device has one, else the portable one.
  bool use_hopper = true;
  /// Batches go through the GEMM prefilter once rows x dimensions x queries reaches this.
  std::size_t least_prefilter_work = std::size_t{1} << 26;
  /// Scans read a table's sketch wherever they can, even if the table is too small for that to pay.
  bool always_reads_sketches = false;
  /// The candidates that a query may list before it is redone by a direct scan. 0 derives the
  /// number from k and the batch size.
  std::size_t list_capacity = 0;
  /// The scratch size above which a scan takes its queries, or a sort its columns, in parts.
  std::size_t scratch_bytes = std::size_t{256} << 20;
  /// The groups into which topk divides a long row of scores, unless k needs more.
  std::size_t groups_per_row = 4096;
  /// The estimated time above which a launch is cut into several. By default that is done only on
  /// a GPU with a watchdog.
  std::optional<double> launch_seconds{};
};

/// Finds the GPUs, and creates no context. Never throws: without a driver or a usable device, it
/// gives the reason.
[[nodiscard]] compute::Discovery discover();

/// Makes another Device for a GPU that discover finds, with an allocator of its own.
[[nodiscard]] std::unique_ptr<compute::Device> make_device(int ordinal, std::string id,
                                                           const Tuning& tuning);

/// Opens and closes a named range on this thread's timeline, for the vendor's profiler. Touches no
/// GPU.
void begin_range(const char* name) noexcept;
void end_range() noexcept;

}  // namespace nearfield::gpu
