#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "index/host_delivery.h"
#include "index/host_request.h"
#include "index/merger.h"
#include "index/serving.h"
#include "index/streaming.h"

namespace nearfield::index {

/// One call that ranks the rows of several pieces, or of one that is not where the call's device
/// arrays are. GPUs work on their pieces while the CPU does on its own, and the host merges.
class DividedSearch {
 public:
  /// Checks everything, and waits for the request's device arrays.
  DividedSearch(const detail::CorpusState& corpus, const Venue& venue, const Request& request,
                std::size_t k, Cancellation& cancellation);

  [[nodiscard]] runtime::Call& call() noexcept { return delivery_.call(); }
  [[nodiscard]] Location output_location() const noexcept { return delivery_.location(); }
  /// Of what has run. Its reason is that for the methods.
  [[nodiscard]] Plan plan() const;

  /// As in Search.
  [[nodiscard]] Neighbors rank_for_host(std::size_t first, std::size_t count, std::size_t k);
  [[nodiscard]] std::size_t host_step_size(std::size_t k) const;

  [[nodiscard]] Neighbors run();

 private:
  class Part;

  /// Writes the results of some queries to the host.
  void rank(std::size_t first, std::size_t count, const compute::Results& results);
  void stream(const Streaming& pass, const std::string& reason, Merger& merger);
  void rank_in_place(const MatrixView& queries, QueryNumbers numbers, std::size_t k,
                     Merger& merger);

  const detail::CorpusState& corpus_;
  Venue venue_;
  const Request& request_;
  std::size_t k_;
  Cancellation& cancellation_;
  HostRequest host_;
  HostDelivery delivery_;
  std::vector<Plan> plans_;  ///< Of each piece in the last step.
  bool has_walked_ = false;
};

/// Whether a search may pass the venue's rows on the host through its GPU.
[[nodiscard]] inline bool may_stream(const Venue& venue, const Request& request) noexcept {
  const detail::Snapshot& last = *venue.pieces.back().snapshot;
  return venue.streaming_gpu != nullptr && request.may_route && !last.hnsw &&
         !last.format().is_coded();
}

}  // namespace nearfield::index
