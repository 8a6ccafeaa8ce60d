#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "index/search/merger.h"
#include "index/search/query_splitter.h"
#include "index/search/segment_search.h"

namespace nearfield::index {

/// Searches a quantized corpus that has originals: the codes find candidates, and the originals
/// rerank them. A query whose candidates were too few goes through further rounds, with more each
/// time, and in the end is answered by a scan of the originals. See oversampling.h.
class RerankedSearch {
 public:
  /// `on_one_device`, if given, is a search of the same query on a device that has both the codes
  /// and the originals. It then does the first round, without bringing the queries to the host.
  RerankedSearch(const CorpusImpl& corpus, const Placement::Attempt& attempt, const Query& query,
                 std::size_t k, SegmentSearch* on_one_device, Cancellation& cancellation);

  [[nodiscard]] Neighbors run();

 private:
  /// The results of consecutive queries, and those of the queries that have none yet.
  struct Step {
    std::size_t first;
    Merger results;
    std::vector<std::size_t> unsettled{};
  };

  void rank(std::size_t first, std::size_t count, const compute::Results& results);
  [[nodiscard]] Shortlist shortlist(QueryNumbers numbers, const Oversampling& round);
  /// Takes the results of each query whose candidates suffice, and notes the others as unsettled.
  void settle(QueryNumbers numbers, const Oversampling& round, const Shortlist& found, Step& step);
  void scan_originals(Step& step);
  /// Made on first use, since it waits for device arrays.
  const QuerySplitter& splitter();

  const CorpusImpl& corpus_;
  const Placement::Attempt& attempt_;
  const Query& query_;
  std::size_t k_;
  SegmentSearch* on_one_device_;
  Cancellation& cancellation_;
  RowMap all_rows_;
  std::optional<QuerySplitter> splitter_;
  Plan plan_;
  std::size_t widened_ = 0;  ///< How many queries had too few candidates at first.
};

}  // namespace nearfield::index
