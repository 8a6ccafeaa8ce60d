#pragma once

#include <cstddef>
#include <optional>

#include "index/eligibility.h"
#include "index/outputs.h"
#include "index/oversampling.h"
#include "index/planner.h"
#include "index/request.h"
#include "index/snapshot.h"
#include "runtime/call.h"
#include "runtime/pipeline.h"

namespace nearfield::index {

/// One call that ranks the rows of one piece, by their local numbers. Its constructor checks
/// everything but the values of the queries.
class Search {
 public:
  Search(const Piece& piece, const Request& request, std::size_t k, Cancellation& cancellation);

  [[nodiscard]] runtime::Call& call() noexcept { return call_; }
  [[nodiscard]] std::size_t query_count() const noexcept { return count_; }
  [[nodiscard]] Location output_location() const noexcept { return output_; }
  /// Its reason is that for the method.
  [[nodiscard]] Plan plan() const;

  /// Searches for some of the queries, with any k, and waits: for no more than host_step_size.
  [[nodiscard]] Neighbors rank_for_host(std::size_t first, std::size_t count, std::size_t k);
  [[nodiscard]] std::size_t host_step_size(std::size_t k) const { return step_size(k, Location{}); }

  /// For a request with originals: brings the candidates of some queries to the host, and the best
  /// `finalists` of them by their originals.
  [[nodiscard]] Shortlist shortlist(std::size_t first, std::size_t count, std::size_t finalists);

  /// The scan for some of the queries, all but its results, in the current step of `call`: this
  /// search's, or one that runs beside it.
  [[nodiscard]] compute::ScanArgs prepare(runtime::Call& call, std::size_t first,
                                          std::size_t count);

  /// The walk that answers `scan`, if the plan is to walk.
  [[nodiscard]] compute::WalkArgs walk_for(const compute::ScanArgs& scan) const;

  /// Enqueues the operations that the plan names, to answer `scan`.
  void enqueue(runtime::Call& call, const compute::ScanArgs& scan) const;

  /// Searches for all queries. A GPU goes on with the last of them until `finish` ends the call.
  void start();
  [[nodiscard]] Neighbors finish();

  /// Both, which also tells the runtime how fast a large scan was.
  [[nodiscard]] Neighbors run();

 private:
  [[nodiscard]] std::size_t step_size(std::size_t k, Location output) const;
  [[nodiscard]] MatrixView checked_queries();
  void rank(runtime::Call& call, compute::ScanArgs scan) const;
  /// Ranks the codes, and then the best of them by their originals. Returns those candidates.
  compute::Results rerank(runtime::Call& call, const compute::ScanArgs& scan) const;
  [[nodiscard]] Eligibility make_eligibility(const Piece& piece);

  const detail::Snapshot& snapshot_;
  const Request& request_;
  std::size_t count_;
  std::size_t k_;
  std::size_t candidates_;  ///< What the piece is asked for: k, unless originals decide.
  Location output_;
  runtime::Call call_;
  MatrixView queries_;
  Eligibility eligibility_;
  Strategy strategy_;
  std::optional<NeighborsOutput> results_;
  std::optional<runtime::Pipeline> pipeline_;
};

}  // namespace nearfield::index
