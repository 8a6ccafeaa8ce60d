#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "index/host_delivery.h"
#include "index/host_request.h"
#include "index/merger.h"
#include "index/oversampling.h"
#include "index/search.h"
#include "index/serving.h"

namespace nearfield::index {

/// One search of a compressed corpus with originals. The codes find candidates, and the originals
/// rank them. Queries whose candidates are too few go through further rounds, with more each time,
/// and in the end are answered by a scan of the originals: see oversampling.h.
class RerankedSearch {
 public:
  /// `on_one_device`, if there is one, is a search of the same request that has the originals
  /// beside the codes. It then does the first round, without bringing the queries to the host.
  RerankedSearch(const detail::CorpusState& corpus, const Venue& venue, const Request& request,
                 std::size_t k, Search* on_one_device, Cancellation& cancellation);

  [[nodiscard]] Neighbors run();

 private:
  /// The results of consecutive queries, and those of them that have none yet.
  struct Step {
    std::size_t first;
    Merger results;
    std::vector<std::size_t> unsettled{};
  };

  void rank(std::size_t first, std::size_t count, const compute::Results& results);
  [[nodiscard]] Shortlist shortlist(QueryNumbers numbers, const Oversampling& round);
  /// Takes the results of each query whose candidates suffice, and notes the others.
  void settle(QueryNumbers numbers, const Oversampling& round, const Shortlist& found, Step& step);
  void scan_originals(Step& step);

  /// Returns `search(options, request)` for a request that has some of the queries and their
  /// filters, all on the host. `options` are that request's, for `search` to add to.
  template <class Searching>
  [[nodiscard]] auto with_request_for(QueryNumbers numbers, const Searching& search);
  [[nodiscard]] const HostRequest& host();

  const detail::CorpusState& corpus_;
  Venue venue_;
  const Request& request_;
  std::size_t k_;
  Search* on_one_device_;
  Cancellation& cancellation_;
  std::optional<HostRequest> host_;
  Plan plan_;
  std::size_t widened_ = 0;  ///< The queries whose first candidates were too few.
};

}  // namespace nearfield::index
