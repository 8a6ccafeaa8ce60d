#include "index/search/oversampling.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace nearfield::index {
namespace {

/// A small k is treated as ten, so that there are enough candidates to judge the codes by.
constexpr std::size_t padded_k(std::size_t k) { return std::max<std::size_t>(k, 10) + 2; }

/// Fetching a row by its number costs as much as scanning this many.
constexpr std::size_t kFetchCost = 16;
/// For a greater k than this a GPU sorts, which costs more than scanning the originals on it.
constexpr std::size_t kMostWithoutSorting = 1024;

/// How well the estimates from the codes agree with the true scores of a query's finalists.
struct Agreement {
  std::size_t stragglers = 0;  ///< The finalists from the back half of the candidates.
  double error = 0;            ///< The root mean square of their estimates' errors.
};

Agreement agreement_of(const Shortlist& found, std::size_t query) {
  using Scored = std::pair<std::int64_t, float>;
  std::vector<Scored> finalists(found.finalists.rows.cols());
  for (std::size_t rank = 0; rank < finalists.size(); ++rank) {
    finalists[rank] = {found.finalists.rows(query, rank), found.finalists.scores(query, rank)};
  }
  std::ranges::sort(finalists, {}, &Scored::first);

  const std::span rows = found.candidates.rows.row(query);
  const std::span estimates = found.candidates.scores.row(query);
  const std::size_t middle = rows.size() / 2;
  Agreement agreement;
  double squares = 0;
  for (std::size_t rank = 0, seen = 0; rank < rows.size() && seen < finalists.size(); ++rank) {
    const auto finalist = std::ranges::lower_bound(finalists, rows[rank], {}, &Scored::first);
    if (finalist != finalists.end() && finalist->first == rows[rank]) {
      ++seen;
      const double error = double{finalist->second} - estimates[rank];
      squares += error * error;
      // Rows that tie with the back half belong to it, since their order says nothing.
      agreement.stragglers += rank >= middle || estimates[rank] == estimates[middle] ? 1 : 0;
    }
  }
  agreement.error = std::sqrt(squares / static_cast<double>(finalists.size()));
  return agreement;
}

/// How many different values a sorted list has.
std::size_t count_distinct(std::span<const float> sorted) {
  std::size_t count = 0;
  for (std::size_t i = 0; i < sorted.size(); ++i) {
    count += i == 0 || sorted[i] != sorted[i - 1] ? 1 : 0;
  }
  return count;
}

}  // namespace

std::size_t candidate_count(const compute::RowFormat& codes, std::size_t rows,
                            const SearchOptions& options, std::size_t k) noexcept {
  // Candidates for each result: ten at one bit a dimension, and fewer for finer codes.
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

Oversampling::Oversampling(const CorpusImpl& corpus, const SearchOptions& options, std::size_t k)
    : k_(k),
      lower_is_better_(compute::is_distance(corpus.format.metric)),
      first_candidates_(candidate_count(corpus.format, corpus.rows, options, k)),
      candidates_(first_candidates_),
      most_candidates_(corpus.rows / kFetchCost),
      is_checked_(!options.ef && candidates_ < corpus.rows),
      is_strict_(options.recall > 0.95) {
  if (corpus.quantized->originals == Originals::kDevice && !corpus.devices.front().is_cpu()) {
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
  const std::span estimates = found.candidates.scores.row(query);
  const Agreement agreement = agreement_of(found, query);
  // The test is stricter for a query that has failed it once.
  const std::size_t percent = candidates_ == first_candidates_ && !is_strict_ ? 15 : 5;
  const double lead = double{found.finalists.scores(query, k_ - 1)} - estimates.back();
  return 100 * agreement.stragglers <= percent * finalists() &&
         (lower_is_better_ ? -lead : lead) >= agreement.error &&
         count_distinct(estimates) >= first_candidates_ / 5;
}

bool Oversampling::widen() noexcept {
  candidates_ *= 4;
  return candidates_ <= most_candidates_;
}

}  // namespace nearfield::index
