// A query's terms, weighted by an index's statistics and found in its runs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "collection/inverted/inverted_index.h"
#include "collection/text/weighted_term.h"

namespace nearfield::collection {

struct Bm25 {
  double k1;
  double b;
};

/// A document's score is a sum over the terms that it shares with the query. Each adds the product
/// of the query's weight and the document's, with these changes.
struct Scoring {
  bool uses_idf = false;       ///< The query's weight is multiplied by the term's idf.
  std::optional<Bm25> bm25{};  ///< The document's weight is a term frequency, which saturates.
};

class TermQuery {
 public:
  /// A term may repeat, and then its weights add up.
  TermQuery(const InvertedIndex& index, const Scoring& scoring, std::vector<WeightedTerm> terms);

  /// The weight of each term that a live document has. Scores are summed in this order, which does
  /// not depend on the runs. The terms that are worth the most for each posting come first.
  [[nodiscard]] std::span<const double> weights() const noexcept { return weights_; }
  /// The postings of each of those terms in one run.
  [[nodiscard]] std::span<const PostingRange> postings_in(std::size_t run) const noexcept {
    return std::span(postings_).subspan(run * weights_.size(), weights_.size());
  }
  /// Summed over the terms and the runs.
  [[nodiscard]] std::uint64_t live_postings() const noexcept { return live_postings_; }
  /// Of the index's live documents that have a term.
  [[nodiscard]] double average_length() const noexcept { return average_length_; }

 private:
  std::vector<double> weights_;
  std::vector<PostingRange> postings_;
  std::uint64_t live_postings_ = 0;
  double average_length_ = 1;
};

}  // namespace nearfield::collection
