#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "nearfield/semantics/analysis.h"

namespace nearfield::semantics {

struct SimilarClause {
  std::size_t sentence = 0;  ///< Among all that were added, from 0.
  std::size_t word = 0;      ///< Its verb.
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

  /// It keeps eight bytes of each clause, and not the analysis.
  void add(const Analysis& analysis);
  /// The clauses.
  [[nodiscard]] std::size_t size() const;

  /// The k most like the clause of the verb `word` in the first sentence of `example`, or for 0
  /// like its main clause. Best first; equal patterns in the order of the corpus.
  [[nodiscard]] std::vector<SimilarClause> search(const Analysis& example, std::size_t k = 10,
                                                  std::size_t word = 0) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace nearfield::semantics
