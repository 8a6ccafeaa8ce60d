#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "nearfield/semantics/analysis.h"

namespace nearfield::semantics {

struct SimilarClause {
  std::size_t sentence = 0;  ///< The position among all added sentences, from 0.
  std::size_t word = 0;      ///< The word number of the clause's verb.
  float similarity = 0;
};

/// Finds the clauses of a corpus that are built like a given one. Thread-safe.
class ClauseIndex {
 public:
  ClauseIndex();
  ClauseIndex(ClauseIndex&&) noexcept;
  ClauseIndex& operator=(ClauseIndex&&) noexcept;
  ClauseIndex(const ClauseIndex&) = delete;
  ClauseIndex& operator=(const ClauseIndex&) = delete;
  ~ClauseIndex();

  /// Adds an analysis's clauses. Keeps eight bytes for each, and not the analysis itself.
  void add(const Analysis& analysis);
  /// The number of clauses.
  [[nodiscard]] std::size_t size() const;

  /// Returns the k clauses most like an example clause: in the first sentence of `example`, that of
  /// the verb numbered `word`, or the main clause if `word` is 0. Best first; ties in corpus order.
  [[nodiscard]] std::vector<SimilarClause> search(const Analysis& example, std::size_t k = 10,
                                                  std::size_t word = 0) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace nearfield::semantics
