// Decides how many candidates a search of codes passes on for reranking by their originals.
//
// No fixed number suits all data: codes may be too coarse to tell a query's neighbours apart. So
// unless the caller gives `ef`, each query checks its own candidates against the *finalists*, which
// are the best of them by their originals. It is searched again with more candidates if
// - many finalists come from the back half of the list, so that more probably lie beyond its end;
// - the estimates are so far off that a row beyond the end could beat the k-th finalist; or
// - the list is mostly copies, which share one error and so are too small a sample to judge by.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "index/placement/corpus_impl.h"
#include "nearfield/search.h"

namespace nearfield::index {

/// The candidates of a query's first round. With an `ef` there is no other round.
[[nodiscard]] std::size_t candidate_count(const compute::RowFormat& codes, std::size_t rows,
                                          const SearchOptions& options, std::size_t k) noexcept;

/// Adds to a plan's reason that so many candidates are reranked.
[[nodiscard]] std::string with_reranking(std::string_view reason, std::size_t candidates);

/// What one round finds for some queries, on the host.
struct Shortlist {
  Neighbors candidates{};  ///< The best rows by their codes.
  Neighbors finalists{};   ///< The best of those by their originals.
};

/// The current round of a search with reranking.
class Oversampling {
 public:
  /// Starts with the first round.
  Oversampling(const CorpusImpl& corpus, const SearchOptions& options, std::size_t k);

  /// Whether the host checks each query's candidates. If not, they always suffice.
  [[nodiscard]] bool is_checked() const noexcept { return is_checked_; }
  [[nodiscard]] std::size_t candidates() const noexcept { return candidates_; }
  /// How many of the candidates to keep after reranking: at least k.
  [[nodiscard]] std::size_t finalists() const noexcept;

  /// Whether the best rows of one of the shortlist's queries are probably among its candidates.
  [[nodiscard]] bool suffices(const Shortlist& found, std::size_t query) const;

  /// Goes on to the next round. Returns false if a scan of the originals would cost less.
  [[nodiscard]] bool widen() noexcept;

 private:
  std::size_t k_;
  bool lower_is_better_;
  std::size_t first_candidates_;
  std::size_t candidates_;
  std::size_t most_candidates_;
  bool is_checked_;
  bool is_strict_;  ///< Whether the search asks for more than the default recall.
};

}  // namespace nearfield::index
