// Measures a search against the exact one.
#include <algorithm>
#include <cstdint>
#include <vector>

#include "base/errors.h"
#include "compute/ranking.h"
#include "index/dispatch.h"

namespace nearfield {
namespace {

/// Row numbers at even steps.
std::vector<std::int64_t> sample_rows(std::size_t row_count) {
  const std::size_t count = std::min<std::size_t>(row_count, 1000);
  std::vector<std::int64_t> rows;
  rows.reserve(count);
  for (std::size_t i = 0; i < count; ++i) {
    rows.push_back(static_cast<std::int64_t>(i * row_count / count));
  }
  return rows;
}

/// Scores are compared, which is fair to ties. Each exact result can be matched once.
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

double Corpus::recall(const std::optional<MatrixView>& queries, std::size_t k,
                      const SearchOptions& options) const {
  if (options.out != nullptr) {
    refuse("recall returns a number, and cannot write to out");
  }
  if (quantized().value_or(Quantized{}).originals == Originals::kNone) {
    refuse("recall needs the originals to compare with, but this storage keeps none");
  }
  const std::vector<std::int64_t> sample = sample_rows(queries ? 0 : size());
  SearchOptions asked = options;
  asked.output = Output::kHost;
  const MatrixView given = queries.value_or(MatrixView::of(sample));
  // Another device's scores would differ in their last bits.
  const index::Request request{
      .options = asked, .queries = &given, .own_rows = !queries, .may_route = false};
  const Cancellation both(options.timeout, options.interrupt);
  const auto run = [&] {
    asked.timeout = both.remaining();
    return index::search(*state_, request, k);
  };
  const Neighbors found = run();
  asked.exact = true;
  asked.method = std::nullopt;
  const Neighbors exact = run();

  std::size_t matches = 0;
  std::int64_t wanted = 0;
  for (std::size_t query = 0; query < exact.counts.rows(); ++query) {
    matches += count_matches(found, exact, query, metric() == Metric::kEuclidean);
    wanted += exact.counts(query, 0);
  }
  return wanted > 0 ? static_cast<double>(matches) / static_cast<double>(wanted) : 1.0;
}

}  // namespace nearfield
