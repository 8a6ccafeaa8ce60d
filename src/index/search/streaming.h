// Scans rows on the host with a GPU, by streaming them through two windows of its memory: one is
// uploaded while the other is scanned.
#pragma once

#include <cstddef>

#include "index/search/merger.h"
#include "index/search/query_splitter.h"

namespace nearfield::index {

/// One pass over flat rows, for some queries of a search that has no `allow` lists.
struct Streaming {
  compute::Device& gpu;
  Shards shards;  ///< The last is on the host. One before it is on the GPU already.
  const QuerySplitter& splitter;
  const MatrixView& queries;
  QueryNumbers numbers;
  std::size_t k;

  /// Whether the GPU has enough free memory now.
  [[nodiscard]] bool is_possible() const;

  /// Asks the router whether streaming beats a scan by the CPU.
  [[nodiscard]] runtime::Route route() const;

  /// Page-locks the rows, for fast uploads. This is slow the first time.
  void pin(Cancellation& cancellation) const;

  void run(Merger& merger, Cancellation& cancellation) const;
};

}  // namespace nearfield::index
