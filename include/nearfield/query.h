// What a collection's search looks for: vectors or text in one field, or a fusion of such queries.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "nearfield/fields.h"
#include "nearfield/matrix_view.h"

namespace nearfield {

/// How deep queries may nest, through fusions and `among`, and how many one search may have in all.
/// Both count the outermost.
inline constexpr std::size_t kMaxQueryDepth = 8;
inline constexpr std::size_t kMaxQueries = 64;

/// How many records a query inside another gives, unless it or the search has a larger `k`.
inline constexpr std::size_t kDefaultCandidates = 100;

/// RRF's constant for a hybrid search, of vectors and keywords. With the usual one, a record that
/// is mediocre in both rankings would beat the only one that has a rare keyword.
inline constexpr double kHybridConstant = 10;

struct Query;

/// Merges the results of several queries. A record's score is the weighted sum of its scores in
/// those that found it, and higher is better.
struct Fusion {
  enum class Method : std::uint8_t {
    /// Reciprocal rank fusion: a query's score is 1 / (constant + rank), with ranks from 1.
    kRrf,
    /// Distribution-based score fusion: a query's scores are scaled so that three sample standard
    /// deviations worse than their mean is 0, and three better is 1. Equal scores are all 0.5.
    kDbsf,
  };

  std::vector<Query> queries;  // With an initialiser, Clang would need Query to be complete.
  Method method = Method::kRrf;
  std::vector<double> weights{};  ///< One for each query, or none for all 1. None is negative.
  double constant = 60;
};

/// One query, or a batch. All the queries of one search have batches of the same size. It views its
/// vectors, which must live until the search returns.
struct Query {
  /// Vectors for a Dense, Sparse or Multi field, texts for a Text field, or a fusion. A text is
  /// only ever words to look for: it has no syntax.
  using Target = std::variant<MatrixView, SparseView, MultiView, std::vector<std::string>, Fusion>;

  Target target{};
  /// By default "" for dense vectors and "text" for texts, or else the only field of their kind.
  std::optional<std::string> field{};
  /// The most records that it gives.
  std::optional<std::size_t> k{};
  /// Filters, as in QueryOptions. They hold as well as the search's, also in inner queries.
  std::vector<std::string> where{};
  /// If there are any, only the records that these queries find are ranked, and exactly.
  std::vector<Query> among{};
  /// Drops the records that score worse in this query.
  std::optional<float> threshold{};
  /// For a Dense field. If any of the three is set, they replace those of QueryOptions.
  std::optional<std::size_t> ef{};
  std::optional<double> recall{};
  bool exact = false;
};

}  // namespace nearfield
