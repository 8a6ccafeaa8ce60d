#include "support/oracle.h"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <string_view>
#include <unordered_map>

#include "base/errors.h"
#include "base/parallel.h"

namespace nearfield::test {
namespace {

template <class... Parts>
std::string describe(const Parts&... parts) {
  return concat(std::setprecision(9), parts...);
}

/// Runs `check` for each query, on all cores, and fails with the first description that it gives.
Verdict check_each(std::size_t queries, const std::function<std::string(std::size_t)>& check) {
  std::vector<std::string> faults(queries);
  Cancellation never;
  parallel_for(queries, thread_count(), never,
               [&](std::size_t query, std::size_t /*worker*/) { faults[query] = check(query); });
  for (std::size_t query = 0; query < queries; ++query) {
    if (!faults[query].empty()) {
      return ::testing::AssertionFailure()
             << "query " << query << " of " << queries << ": " << faults[query];
    }
  }
  return ::testing::AssertionSuccess();
}

RowNumbers find_previous_copies(const Vectors& rows) {
  RowNumbers previous(rows.rows());
  std::unordered_map<std::string_view, std::int64_t> latest;
  for (std::size_t row = 0; row < rows.rows(); ++row) {
    const std::string_view bytes(reinterpret_cast<const char*>(rows[row].data()),
                                 rows[row].size_bytes());
    std::int64_t& copy = latest.try_emplace(bytes, -1).first->second;
    previous[row] = copy;
    copy = static_cast<std::int64_t>(row);
  }
  return previous;
}

bool ranks_before(float merit, std::int64_t row, float other_merit, std::int64_t other_row) {
  return merit > other_merit || (merit == other_merit && row < other_row);
}

}  // namespace

Oracle::Oracle(const Vectors& input, Format format)
    : format_(format),
      stored_(as_stored(input, format)),
      previous_copy_(find_previous_copies(stored_)) {
  for (std::size_t row = 0; row < stored_.rows(); ++row) {
    lengths_.push_back(length(stored_[row]));
  }
}

double Oracle::merit(std::span<const float> query, std::size_t row) const {
  return bounds(query, length(query), row).exact;
}

float Oracle::to_merit(float score) const {
  return format_.metric == Metric::kEuclidean ? -score : score;
}

Oracle::Bounds Oracle::bounds(std::span<const float> query, double query_length,
                              std::size_t row) const {
  const std::span<const float> values = stored_[row];
  const bool is_distance = format_.metric == Metric::kEuclidean;
  double sum = 0;
  double magnitude = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double value = values[i];
    const double term = is_distance ? (value - query[i]) * (value - query[i]) : value * query[i];
    sum += term;
    magnitude += std::abs(term);
  }

  // Rounding errors add up like a random walk. Their worst case, which grows with the dimension
  // itself, would be wide enough to hide a query that was rounded to f16.
  const auto dim = static_cast<double>(values.size());
  const double rounding = (8 + std::sqrt(dim)) * 0x1p-24;
  const auto around = [](double exact, double error) {
    return Bounds{exact, static_cast<float>(exact - error), static_cast<float>(exact + error)};
  };
  if (is_distance) {
    return around(-std::sqrt(sum), rounding * std::sqrt(sum));
  }
  if (format_.metric == Metric::kDot) {
    return around(sum, rounding * magnitude + dim * 0x1p-149);  // Each term may underflow.
  }
  const double scale = query_length * lengths_[row];
  Bounds cosine = around(sum / scale, rounding * magnitude / scale + 0x1p-80);
  cosine.low = std::max(cosine.low, -1.0F);
  cosine.high = std::min(cosine.high, 1.0F);
  return cosine;
}

std::string Oracle::check_listed(const List& list, std::span<const float> query,
                                 const std::vector<bool>& eligible, float least) const {
  const double query_length = length(query);
  std::vector<float> merits(stored_.rows(), NAN);
  for (std::size_t rank = 0; rank < list.rows.size(); ++rank) {
    const std::int64_t row = list.rows[rank];
    const float merit = to_merit(list.scores[rank]);
    const auto fault = [&](const std::string& what) {
      return describe("result ", rank, " (row ", row, ", score ", list.scores[rank], ") ", what);
    };
    if (row < 0 || row >= std::ssize(eligible) || !eligible[row]) {
      return fault("is not eligible");
    }
    if (!std::isnan(merits[row])) {
      return fault("is repeated");
    }
    merits[row] = merit;
    const Bounds right = bounds(query, query_length, row);
    if (!right.holds(merit)) {
      return fault(describe("should score ", to_merit(static_cast<float>(right.exact))));
    }
    if (merit < least) {
      return fault("is worse than the threshold");
    }
    if (rank > 0 &&
        !ranks_before(to_merit(list.scores[rank - 1]), list.rows[rank - 1], merit, row)) {
      return fault("is out of order");
    }
    std::int64_t copy = previous_copy_[row];
    while (copy >= 0 && !eligible[copy]) {
      copy = previous_copy_[copy];
    }
    if (copy >= 0 && merits[copy] != merit) {
      return fault(describe("does not follow its copy, row ", copy, ", with the same score"));
    }
  }
  return {};
}

std::string Oracle::check_unlisted(const List& list, std::span<const float> query,
                                   const std::vector<bool>& eligible, float least) const {
  const double query_length = length(query);
  std::vector<bool> unlisted = eligible;
  for (const std::int64_t row : list.rows) {
    unlisted[row] = false;
  }
  for (std::int64_t row = 0; row < std::ssize(unlisted); ++row) {
    if (!unlisted[row]) {
      continue;
    }
    const Bounds right = bounds(query, query_length, row);
    const bool belongs =
        list.is_full ? ranks_before(right.low, row, to_merit(list.scores.back()), list.rows.back())
                     : right.low >= least;
    if (belongs) {
      return describe("row ", row, " (score ", to_merit(static_cast<float>(right.exact)),
                      ") is missing from the ", list.rows.size(), " results");
    }
  }
  return {};
}

std::string Oracle::check(const List& list, const Vectors& queries, std::size_t query,
                          const Request& request) const {
  std::vector<bool> eligible(stored_.rows(), true);
  for (std::size_t row = 0; request.is_eligible && row < eligible.size(); ++row) {
    eligible[row] = request.is_eligible(query, row);
  }
  const float least = request.threshold ? to_merit(*request.threshold) : -kInfinity;
  const std::string fault = check_listed(list, queries[query], eligible, least);
  return fault.empty() ? check_unlisted(list, queries[query], eligible, least) : fault;
}

Verdict Oracle::accepts(const Neighbors& found, const Vectors& queries,
                        const Request& request) const {
  const Neighbors host = found.to_host();
  const std::size_t k = request.k;
  if (host.rows.rows() != queries.rows() || host.rows.cols() != k ||
      host.scores.rows() != queries.rows() || host.scores.cols() != k ||
      host.counts.size() != queries.rows() || host.status.size() != queries.rows()) {
    return ::testing::AssertionFailure() << "results are not " << queries.rows() << " x " << k;
  }
  const Verdict verdict = check_each(queries.rows(), [&](std::size_t query) {
    const auto rows = host.rows.row(query);
    const auto scores = host.scores.row(query);
    const auto count = static_cast<std::size_t>(host.counts(query, 0));
    if (count > k || (count > 0 && host.status(query, 0) != kOk)) {
      return describe("count ", host.counts(query, 0), " with status ", host.status(query, 0));
    }
    for (std::size_t rank = count; rank < k; ++rank) {
      if (rows[rank] != -1 || to_merit(scores[rank]) != -kInfinity) {
        return describe("padding ", rank, " holds row ", rows[rank], " and score ", scores[rank]);
      }
    }
    return check({rows.first(count), scores.first(count), count == k}, queries, query, request);
  });
  return Verdict(verdict) << " [" << format_ << ", " << stored_.rows() << " x " << stored_.dim()
                          << ", k = " << k << "]";
}

Verdict Oracle::accepts(const Matches& found, const Vectors& queries,
                        const Request& request) const {
  const Array<std::int64_t> offsets = found.offsets.to_host();
  const Array<std::int64_t> rows = found.rows.to_host();
  const Array<float> scores = found.scores.to_host();
  if (offsets.size() != queries.rows() + 1 || found.status.size() != queries.rows() ||
      !std::ranges::is_sorted(offsets.span()) || offsets.span().front() != 0 ||
      offsets.span().back() != std::ssize(rows) || scores.size() != rows.size()) {
    return ::testing::AssertionFailure() << "the offsets do not describe the matches";
  }
  return check_each(queries.rows(), [&](std::size_t query) {
    const std::int64_t first = offsets(query, 0);
    const std::int64_t count = offsets(query + 1, 0) - first;
    const List list{rows.span().subspan(first, count), scores.span().subspan(first, count), false};
    return check(list, queries, query, request);
  });
}

Verdict Oracle::accepts(const Array<float>& scores, const Vectors& queries) const {
  const Array<float> host = scores.to_host();
  if (host.rows() != queries.rows() || host.cols() != stored_.rows()) {
    return ::testing::AssertionFailure() << "scores are " << host.rows() << " x " << host.cols();
  }
  return check_each(queries.rows(), [&](std::size_t query) {
    const double query_length = length(queries[query]);
    for (std::size_t row = 0; row < stored_.rows(); ++row) {
      const Bounds right = bounds(queries[query], query_length, row);
      const float merit = to_merit(host(query, row));
      if (!right.holds(merit)) {
        return describe("row ", row, " scores ", host(query, row), " instead of ",
                        to_merit(static_cast<float>(right.exact)), " under ", format_);
      }
    }
    return std::string();
  });
}

}  // namespace nearfield::test
