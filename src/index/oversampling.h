// How many candidates a search of codes finds, for their originals to decide among.
//
// No fixed number suits all data: codes may be too coarse to tell a query's neighbours apart. So
// unless the caller gives `ef`, each query checks its own candidates. Where the codes rank well,
// the rows that the originals prefer come from the front of the list. Where many come from its back
// half, more lie beyond its end, and the query is searched again with more candidates.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "index/corpus_state.h"
#include "nearfield/search.h"

namespace nearfield::index {

/// The candidates of a query's first search, which are all that it gets if there is an `ef`.
[[nodiscard]] std::size_t candidate_count(const compute::RowFormat& codes, std::size_t rows,
                                          const SearchOptions& options, std::size_t k) noexcept;

/// The reason of a plan that ranks so many candidates again.
[[nodiscard]] std::string with_reranking(std::string_view reason, std::size_t candidates);

/// What one round finds for some queries, on the host.
struct Shortlist {
  Neighbors candidates{};  ///< The best rows by their codes.
  Neighbors finalists{};   ///< The best of those by their originals.
};

/// One round of a search of a corpus with originals.
class Oversampling {
 public:
  /// The first round.
  Oversampling(const detail::CorpusState& corpus, const SearchOptions& options, std::size_t k);

  /// Whether the host has to see the candidates. If not, they always suffice.
  [[nodiscard]] bool is_checked() const noexcept { return is_checked_; }
  [[nodiscard]] std::size_t candidates() const noexcept { return candidates_; }
  /// At least k.
  [[nodiscard]] std::size_t finalists() const noexcept;

  /// Whether the best rows of one of the shortlist's queries are probably among its candidates.
  [[nodiscard]] bool suffices(const Shortlist& found, std::size_t query) const;

  /// Goes on to the next round. Returns false if a scan of the originals would cost less.
  [[nodiscard]] bool widen() noexcept;

 private:
  std::size_t k_;
  std::size_t candidates_;
  std::size_t most_candidates_;
  bool is_checked_;
  bool is_first_ = true;
};

}  // namespace nearfield::index
