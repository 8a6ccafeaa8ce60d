// Scans rows that are on the host with a GPU, through two windows of its memory that take turns.
#pragma once

#include <cstddef>

#include "index/host_request.h"
#include "index/merger.h"
#include "runtime/router.h"

namespace nearfield::index {

/// One pass over flat rows, for some queries of a request that has no `allow` lists.
struct Streaming {
  compute::Device& gpu;
  Pieces pieces;  ///< One on the host, after any that is on the GPU already.
  const HostRequest& request;
  const MatrixView& queries;
  QueryNumbers numbers;
  std::size_t k;
  float least_merit;

  /// Whether the GPU has the memory for it now.
  [[nodiscard]] bool is_possible() const;

  /// Whether it beats leaving the host's rows to the CPU.
  [[nodiscard]] runtime::Route route() const;

  /// Readies the rows for fast copies. It takes long the first time.
  void pin(Cancellation& cancellation) const;

  void run(Merger& merger, Cancellation& cancellation) const;
};

}  // namespace nearfield::index
