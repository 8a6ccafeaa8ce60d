// Sends the queries of a masked walk to the method that suits them, without the host waiting.
//
// A walk is a series of launches: walks with more and more room for ineligible rows, a direct scan,
// and perhaps a batch scan. Each takes a list of queries that the one before has left in device
// memory, and does nothing if that is empty. Triage edits those lists between the launches.
#pragma once

#include <cstdint>
#include <optional>

#include "backends/gpu/kernels/passing.h"
#include "backends/gpu/launcher.h"
#include "compute/graph_operations.h"

namespace nearfield::gpu {

/// Every list is a buffer of queries, preceded by their number.
class Triage {
 public:
  /// Takes scratch that must last as long as this object. Counts an uncounted mask.
  Triage(Launcher& launcher, compute::Workspace& workspace, const compute::WalkArgs& args);

  /// The first walk's list, or an empty buffer for all queries; and the share to size it for.
  [[nodiscard]] const compute::Buffer& first_list() const noexcept { return first_list_; }
  [[nodiscard]] double first_share() const noexcept { return first_share_; }

  /// Whether a second walk, sized for WalkArgs::least_share, takes masks too sparse for the first.
  [[nodiscard]] bool has_sparse_walk() const noexcept {
    return mask_ && first_share_ > args_.least_share;
  }
  /// Adds all queries to that walk's list, if the mask's count is in its range.
  void add_for_sparse_walk(const compute::Buffer& list);
  /// Adds all queries to the list of the scan, if the mask is too sparse for any walk.
  void add_unwalked(const compute::Buffer& list);

  /// Empties a list of more than `most` queries in favour of the batch scan, if there is one.
  void divert(const compute::Buffer& list, std::uint32_t most);
  /// Launches the batch scan, if there is one. It answers all queries if any list was diverted.
  void scan_diverted();

 private:
  /// Picks all queries if the share of the rows that pass is at least `least` and below `beyond`.
  void pick(const compute::Buffer& list, double least, double beyond, bool is_new = false);

  Launcher& launcher_;
  compute::Workspace& workspace_;
  const compute::WalkArgs& args_;
  compute::Buffer counts_;
  std::optional<CountedMask> mask_;
  compute::Buffer first_list_;
  double first_share_;
  compute::Buffer tile_limit_;  ///< That of the batch scan. Empty if there is none.
};

}  // namespace nearfield::gpu
