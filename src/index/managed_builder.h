#pragma once

#include <cstddef>
#include <optional>

#include "index/arrangement.h"
#include "index/builder.h"

namespace nearfield::index {

/// A Builder for "auto". Rows go to the GPU while it has room and works, and then to the host.
/// Throws RowsLost if it fails and cannot give back those that it has.
class ManagedBuilder {
 public:
  /// `base` has no pieces for a new corpus.
  ManagedBuilder(compute::Device& gpu, compute::RowFormat format, const Arrangement& base,
                 Builder::Options options, Cancellation& cancellation);

  /// The base's piece whose graph is to go on; null for a new corpus.
  [[nodiscard]] const detail::Snapshot* graph_source() const noexcept {
    return graph_source_.get();
  }

  /// Sends all rows to the host. Call it while there are none.
  void avoid_gpu() { leave_gpu({}, 0); }

  void append(const MatrixView& vectors, std::size_t number);
  [[nodiscard]] Arrangement finish(Indexing indexing);

 private:
  void start_host(const detail::Snapshot* base, std::size_t added);
  /// Moves these rows of the GPU to the host, and forgets any others.
  void leave_gpu(const Stretches& stored, std::size_t added);
  void fall_back(const DeviceFault& fault, const Stretches& stored, std::size_t added);
  [[nodiscard]] SnapshotPtr mirror_of(const detail::Snapshot& snapshot, bool keeps_graph) const;

  compute::Device& gpu_;
  compute::RowFormat format_;
  Builder::Options options_;
  Cancellation& cancellation_;
  SnapshotPtr graph_source_;
  SnapshotPtr old_mirror_;
  std::optional<Builder> on_gpu_;
  std::optional<Builder> on_host_;
};

}  // namespace nearfield::index
