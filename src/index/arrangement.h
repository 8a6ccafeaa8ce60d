#pragma once

#include <vector>

#include "base/errors.h"
#include "index/snapshot.h"
#include "runtime/health.h"

namespace nearfield::index {

/// Where a corpus's rows are at one moment.
///
/// A corpus on named devices has a piece on each. One that "auto" manages has its first rows on the
/// GPU and any others on the host; with a graph, all are in one of those places.
struct Arrangement {
  /// Either may be null. `mirror` is a copy on the host of all of `on_gpu`.
  [[nodiscard]] static Arrangement managed(SnapshotPtr on_gpu, SnapshotPtr on_host,
                                           SnapshotPtr mirror = {});

  /// Of a managed corpus; null if there is no such piece.
  [[nodiscard]] SnapshotPtr on_gpu() const;
  [[nodiscard]] SnapshotPtr on_host() const;

  /// The mirror, or else the pieces.
  [[nodiscard]] Pieces nearest_to_host() const noexcept { return mirror.empty() ? pieces : mirror; }

  std::vector<Piece> pieces{};  ///< At least one. Each row is in just one.
  std::vector<Piece> mirror{};  ///< None or one. Its graph may lack more rows than the GPU's.
};

/// Whether rows are so few that the CPU may win a search, and a mirror is worth its memory.
[[nodiscard]] bool deserves_mirror(const detail::Snapshot& snapshot) noexcept;

/// Changes the most bytes of rows that do. For tests.
void set_mirror_limit(std::size_t bytes) noexcept;
inline constexpr std::size_t kMirrorLimit = std::size_t{256} << 20;

/// A GPU has failed so badly that rows which only it had cannot be read.
class RowsLost : public Error {
 public:
  RowsLost(const compute::Device& gpu, const DeviceFault& cause)
      : Error(
            ErrorCode::kDeviceError,
            concat(gpu.id(),
                   " has failed, and its rows have no copy on the host or in a collection's file: ",
                   cause.what())) {}
};

/// Calls `copy`, which reads a managed GPU's memory. If the GPU cannot, that rests and this throws
/// RowsLost.
template <class Copy>
auto salvage(compute::Device& gpu, const Copy& copy) {
  try {
    return copy();
  } catch (const DeviceFault& fault) {
    if (fault.is_lack_of_memory()) {
      throw;
    }
    runtime::Health(gpu).lost(fault);
    throw RowsLost(gpu, fault);
  }
}

/// For work that can start again from its input, which it will then do on the CPU.
template <class Work>
auto again_if_lost(const Work& work) {
  try {
    return work();
  } catch (const RowsLost&) {
    return work();
  }
}

}  // namespace nearfield::index
