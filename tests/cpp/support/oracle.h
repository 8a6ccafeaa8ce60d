// The definition of a right answer, in plain float64.
#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "nearfield/search.h"
#include "support/vectors.h"

namespace nearfield::test {

using Verdict = ::testing::AssertionResult;

/// What a search was asked for, besides its queries.
struct Request {
  std::size_t k = 10;
  /// Empty if every row is eligible.
  std::function<bool(std::size_t query, std::size_t row)> is_eligible{};
  std::optional<float> threshold{};
};

/// Judges results, wherever they are, by the contract of an exact search.
///
/// Each score may be off by the rounding of a float32 sum, and near-ties may swap within that. All
/// else is strict: results are in the order of their own scores and then rows, no row that is
/// certainly better is missing, equal rows get equal scores, and padding is exact.
class Oracle {
 public:
  /// For a corpus of this format that was given `input` as float32.
  Oracle(const Vectors& input, Format format);

  [[nodiscard]] const Vectors& stored() const { return stored_; }

  /// The true score as a merit, which is higher when better.
  [[nodiscard]] double merit(std::span<const float> query, std::size_t row) const;

  /// A query with a status other than kOk must have no eligible rows; the status is not judged.
  [[nodiscard]] Verdict accepts(const Neighbors& found, const Vectors& queries,
                                const Request& request = {}) const;
  /// The request's k is not used.
  [[nodiscard]] Verdict accepts(const Matches& found, const Vectors& queries,
                                const Request& request) const;
  /// For the result of Corpus::scores.
  [[nodiscard]] Verdict accepts(const Array<float>& scores, const Vectors& queries) const;

 private:
  /// The float32 merits that a correct computation can give.
  struct Bounds {
    double exact;
    float low;
    float high;

    [[nodiscard]] bool holds(float merit) const { return low <= merit && merit <= high; }
  };
  /// One query's results, without padding.
  struct List {
    std::span<const std::int64_t> rows;
    std::span<const float> scores;
    bool is_full;  ///< Whether it has k results, so that eligible rows may have been left out.
  };

  [[nodiscard]] Bounds bounds(std::span<const float> query, double query_length,
                              std::size_t row) const;
  [[nodiscard]] float to_merit(float score) const;

  // These describe the first problem that they find, or return an empty string.
  [[nodiscard]] std::string check_listed(const List& list, std::span<const float> query,
                                         const std::vector<bool>& eligible, float least) const;
  [[nodiscard]] std::string check_unlisted(const List& list, std::span<const float> query,
                                           const std::vector<bool>& eligible, float least) const;
  [[nodiscard]] std::string check(const List& list, const Vectors& queries, std::size_t query,
                                  const Request& request) const;

  Format format_;
  Vectors stored_;
  std::vector<double> lengths_;
  RowNumbers previous_copy_;  ///< The last earlier row with the same values, or -1.
};

}  // namespace nearfield::test
