// The immutable unit of an inverted index. See docs/internals/keywords.md.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "collection/text/weighted_term.h"

namespace nearfield::collection {

/// What one row has in an inverted index, by its number within its run.
using Document = std::uint16_t;

inline constexpr std::size_t kMaxRunDocuments = std::size_t{1} << 16;

/// A run's contents, as the file has them. A *posting* is one term of one document.
struct RunArrays {
  std::vector<std::uint32_t> rows;     ///< Of each document, ascending.
  std::vector<std::uint32_t> lengths;  ///< Of each document, for BM25.
  std::vector<std::uint64_t> terms;    ///< Ascending.
  std::vector<std::uint32_t> ends;     ///< Where each term's postings end.
  std::vector<Document> documents;     ///< Of each posting, ascending within a term.
  std::vector<float> weights;          ///< Of each posting: a term frequency, or a sparse weight.

  [[nodiscard]] std::uint64_t bytes() const noexcept;
};

/// Some consecutive postings of a run.
struct PostingRange {
  std::uint32_t begin = 0;
  std::uint32_t end = 0;

  [[nodiscard]] std::uint32_t size() const noexcept { return end - begin; }
};

/// What bounds the scores of kBlockPostings consecutive postings, of whichever terms.
struct BlockBounds {
  float max_weight;
  float min_weight;
  float min_length_per_weight;
};
inline constexpr std::uint32_t kBlockPostings = 64;

/// A run's postings in the order of their documents, and then of their terms.
struct ForwardIndex {
  std::vector<std::uint32_t> starts;        ///< Of each document, and last the total.
  std::vector<std::uint32_t> term_numbers;  ///< Positions in RunArrays::terms.
  std::vector<float> weights;
};

/// The postings of up to kMaxRunDocuments rows, by term. Thread-safe.
class PostingRun {
 public:
  explicit PostingRun(RunArrays arrays);

  [[nodiscard]] const RunArrays& arrays() const noexcept { return arrays_; }
  [[nodiscard]] std::span<const BlockBounds> blocks() const noexcept { return blocks_; }

  [[nodiscard]] bool has_terms(Document document) const noexcept {
    return has_terms_[document] != 0;
  }
  [[nodiscard]] std::size_t documents_with_terms() const noexcept;

  /// The postings of the term at this position in RunArrays::terms.
  [[nodiscard]] PostingRange postings_at(std::size_t term_number) const noexcept {
    return {term_number > 0 ? arrays_.ends[term_number - 1] : 0, arrays_.ends[term_number]};
  }
  /// Empty if no document has the term.
  [[nodiscard]] PostingRange postings_of(std::uint64_t term) const noexcept;
  /// Built by the first call, since only reading sparse vectors back needs it.
  [[nodiscard]] const ForwardIndex& forward_index() const;

  [[nodiscard]] std::size_t bytes() const;

 private:
  [[nodiscard]] const ForwardIndex* known_forward_index() const;

  RunArrays arrays_;
  std::vector<BlockBounds> blocks_;
  std::vector<std::uint8_t> has_terms_;  ///< For each document: 1 or 0.
  /// Guarded by fork_safe_mutex(this).
  mutable std::unique_ptr<const ForwardIndex> forward_index_;
};

/// Collects the terms of a few thousand rows, and inverts them.
class RunBuilder {
 public:
  /// The rows must ascend. A term may repeat, and then its weights add up.
  void add(std::uint32_t row, std::uint32_t length, std::span<const WeightedTerm> terms);
  [[nodiscard]] RunArrays finish() &&;

 private:
  struct Posting {
    std::uint64_t term;
    Document document;
    float weight;
  };

  /// Keeps the order of equal terms.
  void sort_by_term();

  RunArrays arrays_;
  std::vector<Posting> postings_;
};

}  // namespace nearfield::collection
