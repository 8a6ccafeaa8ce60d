#include "index/oversampling.h"

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace nearfield::index {
namespace {

/// A small k is treated as ten, so that there are enough candidates to judge the codes by.
constexpr std::size_t padded_k(std::size_t k) { return std::max<std::size_t>(k, 10) + 2; }

/// A row that is fetched by its number costs as much as this many in a scan.
constexpr std::size_t kFetchCost = 16;
/// A GPU finds more rows than this only by sorting, which costs more than it takes to scan its own
/// originals.
constexpr std::size_t kMostWithoutSorting = 1024;

}  // namespace

std::size_t candidate_count(const compute::RowFormat& codes, std::size_t rows,
                            const SearchOptions& options, std::size_t k) noexcept {
  // For each result: ten at one bit a dimension, and fewer with more.
  const std::size_t each =
      codes.storage == Storage::kPq
          ? std::clamp<std::size_t>(ceil_div(10 * codes.dim, 8 * codes.subspaces), 4, 40)
          : (codes.storage == Storage::kBit ? 10 : 3);
  const std::size_t wanted = options.ef ? std::max(*options.ef, k) : each * padded_k(k);
  return std::clamp<std::size_t>(rows, 1, wanted);
}

std::string with_reranking(std::string_view reason, std::size_t candidates) {
  return std::string(reason) + ", and the originals of the best " + std::to_string(candidates) +
         " codes decide";
}

Oversampling::Oversampling(const detail::CorpusState& corpus, const SearchOptions& options,
                           std::size_t k)
    : k_(k),
      candidates_(candidate_count(corpus.format(), corpus.rows(), options, k)),
      most_candidates_(corpus.rows() / kFetchCost),
      is_checked_(!options.ef && candidates_ < corpus.rows()) {
  if (corpus.quantized().value_or(Quantized{}).originals == Originals::kDevice &&
      !corpus.siting().front().is_cpu()) {
    most_candidates_ = std::min(most_candidates_, kMostWithoutSorting);
  }
}

std::size_t Oversampling::finalists() const noexcept {
  return is_checked_ ? std::clamp(candidates_ / 6, padded_k(k_), 2 * padded_k(k_)) : k_;
}

bool Oversampling::suffices(const Shortlist& found, std::size_t query) const {
  if (!is_checked_ || std::cmp_less(found.candidates.counts(query, 0), candidates_)) {
    return true;  // In the second case, every eligible row is a candidate.
  }
  // Rows that tie with the back half belong to it, since their order says nothing.
  const std::span estimates = found.candidates.scores.row(query);
  const auto front = std::ranges::find(estimates, estimates[candidates_ / 2]) - estimates.begin();
  const std::span best = found.finalists.rows.row(query);
  std::vector<std::int64_t> finalists(best.begin(), best.end());
  std::ranges::sort(finalists);
  const auto stragglers = std::ranges::count_if(
      found.candidates.rows.row(query).subspan(front),
      [&](std::int64_t row) { return std::ranges::binary_search(finalists, row); });
  // Once the codes have failed a query, it takes more to trust them.
  const std::ptrdiff_t percent = is_first_ ? 15 : 5;
  return 100 * stragglers <= percent * std::ssize(finalists);
}

bool Oversampling::widen() noexcept {
  is_first_ = false;
  candidates_ *= 4;
  return candidates_ <= most_candidates_;
}

}  // namespace nearfield::index
