#include "collection/inverted/live_run.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace nearfield::collection {

LiveRun::LiveRun(RunArrays arrays, std::uint64_t serial)
    : run_(std::make_shared<const PostingRun>(std::move(arrays))),
      live_documents_(run_->arrays().rows.size()),
      live_with_terms_(run_->documents_with_terms()),
      live_length_(std::reduce(run_->arrays().lengths.begin(), run_->arrays().lengths.end(),
                               std::uint64_t{0})),
      serial_(serial) {}

std::uint32_t LiveRun::count_live(PostingRange postings) const noexcept {
  if (!removals_) {
    return postings.size();
  }
  const auto count = [&] {
    return static_cast<std::uint32_t>(std::ranges::count_if(
        std::span(arrays().documents).subspan(postings.begin, postings.size()),
        [&](Document document) { return !removals_->is_removed[document]; }));
  };
  if (postings.size() < kBlockPostings) {
    return count();
  }
  std::atomic<std::uint32_t>& known = removals_->counts[postings.begin / kBlockPostings];
  if (known.load(std::memory_order_relaxed) == 0) {
    known.store(count() + 1, std::memory_order_relaxed);
  }
  return known.load(std::memory_order_relaxed) - 1;
}

std::optional<Document> LiveRun::document_of(std::uint32_t row) const noexcept {
  const std::vector<std::uint32_t>& rows = arrays().rows;
  if (row < rows.front() || row > rows.back()) {
    return std::nullopt;
  }
  const auto document = static_cast<Document>(std::ranges::lower_bound(rows, row) - rows.begin());
  return rows[document] == row && is_live(document) ? std::optional(document) : std::nullopt;
}

std::vector<Document> LiveRun::documents_of(std::span<const std::uint32_t> rows) const {
  std::vector<Document> documents;
  for (auto row = std::ranges::lower_bound(rows, arrays().rows.front());
       row != rows.end() && *row <= arrays().rows.back(); ++row) {
    if (const std::optional<Document> document = document_of(*row)) {
      documents.push_back(*document);
    }
  }
  return documents;
}

void LiveRun::remove(std::span<const std::uint32_t> rows) {
  const std::vector<Document> documents = documents_of(rows);
  if (documents.empty()) {
    return;
  }
  auto removals = std::make_shared<Removals>();
  removals->is_removed =
      removals_ ? removals_->is_removed : std::vector<bool>(arrays().rows.size());
  removals->counts = std::vector<std::atomic<std::uint32_t>>(run_->blocks().size());
  for (const Document document : documents) {
    removals->is_removed[document] = true;
    live_with_terms_ -= run_->has_terms(document) ? 1 : 0;
    live_length_ -= arrays().lengths[document];
  }
  live_documents_ -= documents.size();
  removals_ = std::move(removals);
}

std::size_t LiveRun::bytes() const {
  return run_->bytes() +
         (removals_ ? arrays().rows.size() / 8 + std::span(removals_->counts).size_bytes() : 0);
}

}  // namespace nearfield::collection
