#pragma once

#include <cstddef>
#include <vector>

#include "index/search/merger.h"
#include "index/search/query_splitter.h"

namespace nearfield::index {

/// Searches several shards, or one that is not on the GPU that has the call's arrays. GPUs work on
/// their shards while the CPU works on its own, and the host merges the results.
class ShardedSearch final : public HostRanker {
 public:
  /// Checks everything, and waits for the query's device arrays.
  ShardedSearch(const CorpusImpl& corpus, const Placement::Attempt& attempt, const Query& query,
                std::size_t k, Cancellation& cancellation);

  [[nodiscard]] Neighbors run();

  [[nodiscard]] Neighbors rank_for_host(std::size_t first, std::size_t count,
                                        std::size_t k) override;
  [[nodiscard]] std::size_t host_step_size(std::size_t k) const override;
  [[nodiscard]] Plan plan() const override;

 private:
  /// Writes the results of some queries to the host.
  void rank(std::size_t first, std::size_t count, const compute::Results& results);
  void search_in_place(const MatrixView& vectors, QueryNumbers numbers, std::size_t k,
                       Merger& merger);

  const CorpusImpl& corpus_;
  const Placement::Attempt& attempt_;
  const Query& query_;
  std::size_t k_;
  Cancellation& cancellation_;
  QuerySplitter splitter_;
  std::vector<Plan> plans_;  ///< For each shard, in the last step.
  bool has_walked_ = false;
};

/// Whether the corpus's rows on the host may be streamed through a GPU to answer the query.
[[nodiscard]] bool may_stream(const CorpusImpl& corpus, const Query& query) noexcept;

}  // namespace nearfield::index
