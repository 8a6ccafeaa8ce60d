#pragma once

#include <cstddef>
#include <optional>

#include "index/filter/eligibility.h"
#include "index/search/oversampling.h"
#include "index/search/planner.h"
#include "runtime/pipeline.h"

namespace nearfield::index {

/// Searches one segment on its device, and gives its rows by their local numbers. Every search ends
/// in one of these for each shard.
class SegmentSearch final : public HostRanker {
 public:
  /// Checks everything but the values of the queries, converts the filters, and plans.
  SegmentSearch(const Shard& shard, const Query& query, std::size_t k, Cancellation& cancellation);

  /// Searches for all the queries. Also tells the runtime how fast a large scan was.
  [[nodiscard]] Neighbors run();
  /// `run` in two halves, between which a GPU works on the last queries and the host is free.
  void start();
  [[nodiscard]] Neighbors finish();

  [[nodiscard]] Neighbors rank_for_host(std::size_t first, std::size_t count,
                                        std::size_t k) override;
  [[nodiscard]] std::size_t host_step_size(std::size_t k) const override;
  [[nodiscard]] Plan plan() const override;

  /// For a query with originals: brings the candidates of some queries to the host, along with the
  /// best `finalists` of them by their originals.
  [[nodiscard]] Shortlist shortlist(std::size_t first, std::size_t count, std::size_t finalists);

  /// The rest are the parts of one step, for timing or inspecting it. Their `call` is this
  /// search's, or one that runs beside it.
  [[nodiscard]] runtime::Call& call() noexcept { return call_; }
  /// Encodes some of the queries and their filters. The caller sets the results.
  [[nodiscard]] compute::ScanArgs prepare(runtime::Call& call, std::size_t first,
                                          std::size_t count);
  /// The walk that answers `scan`, if the plan is to walk.
  [[nodiscard]] compute::WalkArgs walk_for(const compute::ScanArgs& scan) const;
  /// Enqueues the planned operations that answer `scan`.
  void enqueue(runtime::Call& call, const compute::ScanArgs& scan) const;

 private:
  [[nodiscard]] std::size_t step_size(std::size_t k, Location output) const;
  [[nodiscard]] MatrixView checked_input();
  void convert_filters(const Shard& shard);
  [[nodiscard]] double selectivity() const;
  void rank(runtime::Call& call, compute::ScanArgs scan) const;
  /// Ranks the codes, and then the best of them by their originals. Returns those candidates.
  compute::Results rerank(runtime::Call& call, const compute::ScanArgs& scan) const;

  const Segment& segment_;
  const Query& query_;
  std::size_t count_;
  std::size_t k_;
  std::size_t candidates_;  ///< The rows that are asked of the segment: k, unless it reranks.
  Location output_;
  runtime::Call call_;
  MatrixView input_;
  std::optional<Eligibility> eligibility_;  ///< Only if there is a filter.
  QueryPlan plan_;
  std::optional<NeighborsOutput> results_;
  std::optional<runtime::Pipeline> pipeline_;
};

}  // namespace nearfield::index
