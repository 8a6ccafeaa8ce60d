// A batch scan for a sparse mask: copies the rows that pass into scratch, and multiplies only
// those. The copies keep their order and their bits, so the results are those of a scan of the
// table.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/gpu/launcher.h"
#include "compute/operations.h"

namespace nearfield::gpu {

inline constexpr std::size_t kMostGatheredBytes = std::size_t{512} << 20;

/// For how many gathered rows the scan should have room. 0 if it should not gather.
[[nodiscard]] std::uint32_t room_to_gather(const Launcher& launcher,
                                           const compute::Workspace& workspace,
                                           const compute::ScanArgs& args);

struct GatheredScanOptions {
  std::uint32_t room = 0;  ///< From room_to_gather, and above 0.
  /// Optional, in device memory. If it is 0, nothing is scanned and no result is written.
  const std::uint32_t* is_wanted = nullptr;
};

/// If an uncounted mask might not fit the room, a scan of the whole table is launched too, and the
/// GPU skips one of the two. Needs k from 1 to kMostSelected.
void scan_gathered(Launcher& launcher, compute::Workspace& workspace, const compute::ScanArgs& args,
                   const GatheredScanOptions& options);

}  // namespace nearfield::gpu
