// Measures a search against the exact one.
#include <algorithm>
#include <cstdint>
#include <vector>

#include "base/errors.h"
#include "compute/ranking.h"
#include "index/search/search.h"

namespace nearfield::index {
namespace {

/// Up to 1,000 evenly spaced row numbers.
std::vector<std::int64_t> sample_rows(std::size_t row_count) {
  const std::size_t count = std::min<std::size_t>(row_count, 1000);
  std::vector<std::int64_t> rows;
  rows.reserve(count);
  for (std::size_t i = 0; i < count; ++i) {
    rows.push_back(static_cast<std::int64_t>(i * row_count / count));
  }
  return rows;
}

/// Compares scores and not rows, which is fair to ties. Each exact result is matched at most once.
std::size_t count_matches(const Neighbors& found, const Neighbors& exact, std::size_t query,
                          bool lower_is_better) {
  std::int64_t matches = 0;
  for (std::int64_t rank = 0; rank < exact.counts(query, 0) && matches < found.counts(query, 0);
       ++rank) {
    // A row that moved to another device between the searches has a slightly different score.
    const bool is_as_good = compute::flip_if(lower_is_better, found.scores(query, matches)) >=
                            compute::flip_if(lower_is_better, exact.scores(query, rank));
    matches += static_cast<std::int64_t>(is_as_good ||
                                         found.rows(query, matches) == exact.rows(query, rank));
  }
  return static_cast<std::size_t>(matches);
}

}  // namespace

double recall(const CorpusImpl& corpus, const std::optional<MatrixView>& queries, std::size_t k,
              const SearchOptions& options) {
  if (options.out != nullptr) {
    refuse("recall returns a number, and cannot write to out");
  }
  if (corpus.quantized && corpus.quantized->originals == Originals::kNone) {
    refuse("recall needs the originals to compare with, but this storage keeps none");
  }
  const std::vector<std::int64_t> sample = sample_rows(queries ? 0 : corpus.rows);
  SearchOptions asked = options;
  asked.output = Output::kHost;
  const MatrixView given = queries.value_or(MatrixView::of(sample));
  // Both searches must run on one device, since another's scores would differ in their last bits.
  const Query query{.options = asked, .input = &given, .own_rows = !queries, .may_route = false};
  const Cancellation both(options.timeout, options.interrupt);
  const auto run = [&] {
    asked.timeout = both.remaining();
    return search(corpus, query, k);
  };
  const Neighbors found = run();
  asked.exact = true;
  asked.method = std::nullopt;
  const Neighbors exact = run();

  std::size_t matches = 0;
  std::int64_t wanted = 0;
  for (std::size_t i = 0; i < exact.counts.rows(); ++i) {
    matches += count_matches(found, exact, i, compute::is_distance(corpus.format.metric));
    wanted += exact.counts(i, 0);
  }
  return wanted > 0 ? static_cast<double>(matches) / static_cast<double>(wanted) : 1.0;
}

}  // namespace nearfield::index
