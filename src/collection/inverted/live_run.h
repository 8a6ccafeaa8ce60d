#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "collection/inverted/posting_run.h"

namespace nearfield::collection {

/// A run, and which of its documents have been removed. A copy is cheap, and sees no later removal.
/// Its const methods are thread-safe.
class LiveRun {
 public:
  /// The run must have a document. `serial` orders it among the runs of its index.
  LiveRun(RunArrays arrays, std::uint64_t serial);

  [[nodiscard]] const PostingRun& run() const noexcept { return *run_; }
  [[nodiscard]] const RunArrays& arrays() const noexcept { return run_->arrays(); }
  [[nodiscard]] std::uint64_t serial() const noexcept { return serial_; }

  [[nodiscard]] bool has_removals() const noexcept { return removals_ != nullptr; }
  [[nodiscard]] bool is_live(Document document) const noexcept {
    return !removals_ || !removals_->is_removed[document];
  }
  [[nodiscard]] std::size_t live_documents() const noexcept { return live_documents_; }
  /// How many of those have a term.
  [[nodiscard]] std::size_t live_with_terms() const noexcept { return live_with_terms_; }
  /// The sum of the live documents' lengths.
  [[nodiscard]] std::uint64_t live_length() const noexcept { return live_length_; }
  /// How many of all the postings of one term are in live documents.
  [[nodiscard]] std::uint32_t count_live(PostingRange postings) const noexcept;
  /// The row's live document, if it has one here.
  [[nodiscard]] std::optional<Document> document_of(std::uint32_t row) const noexcept;
  /// The live documents of those of the ascending `rows` that have one here.
  [[nodiscard]] std::vector<Document> documents_of(std::span<const std::uint32_t> rows) const;

  /// Removes the documents of the ascending `rows`. Costs a copy of a bit for each document.
  void remove(std::span<const std::uint32_t> rows);

  [[nodiscard]] std::size_t bytes() const;

 private:
  struct Removals {
    std::vector<bool> is_removed;
    /// For each term that has at least a block of postings, at the block where they begin: one more
    /// than their count_live, or 0 until a search has counted them.
    mutable std::vector<std::atomic<std::uint32_t>> counts;
  };

  std::shared_ptr<const PostingRun> run_;
  std::shared_ptr<const Removals> removals_;  ///< Null if there are none.
  std::size_t live_documents_;
  std::size_t live_with_terms_;
  std::uint64_t live_length_;
  std::uint64_t serial_;
};

}  // namespace nearfield::collection
