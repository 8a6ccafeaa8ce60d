// Finds the best rows of one field for each query. Queries that have the same filter go together.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "collection/search/query_copier.h"
#include "collection/state/state.h"
#include "nearfield/query.h"

namespace nearfield::collection {

/// The rows that a batch found, on the host: query after query, and best first.
struct Ranking {
  /// Query i has the elements from offsets[i] up to offsets[i + 1].
  Array<std::int64_t> offsets{};
  Array<std::int64_t> rows{};
  Array<float> scores{};
  /// Query i had plans[plan_numbers[i]].
  std::vector<Plan> plans{};
  std::vector<std::uint32_t> plan_numbers{};
  /// The queries on a GPU that were bad, and so found nothing.
  QueryNumbers bad_queries{};
  Strings groups{};  ///< With `group_by`: each row's group, as JSON.
};

/// The field of a query that is no fusion. Throws kInvalidArgument if there is no such field, or if
/// the query has to name one.
[[nodiscard]] const FieldSet::Entry& field_of(const FieldSet& fields, const Query& query);

/// The field whose vectors stand for the records that a query finds: the first Dense one that it
/// searches, or else the default one, which may have no vectors.
[[nodiscard]] const DenseField& compared_field(const FieldSet& fields, const Query& query);

/// A batch of queries in one field.
struct FieldSearch {
  /// Takes the field and the target of a query that is no fusion, and the rest from `options`. It
  /// views both.
  [[nodiscard]] static FieldSearch of(const State& state, const Query& query,
                                      const QueryOptions& options);

  /// The size of the batch.
  [[nodiscard]] std::size_t size() const;
  /// Null unless the field is Dense.
  [[nodiscard]] const DenseField* dense() const {
    return dynamic_cast<const DenseField*>(field->store.get());
  }

  const FieldSet::Entry* field = nullptr;
  FieldQueries queries{};
  /// None, one for all queries, or one for each of the batch.
  std::span<const Strings> exclude{};
  /// The queries to search for, if not the whole batch. They may repeat. A search of the whole
  /// batch must come first, which refuses any bad query by its right number.
  const QueryNumbers* chosen = nullptr;
  /// None, one for all queries, or one for each that is searched for.
  std::span<const std::string> where{};
  /// None, or for each query that is searched for, the only rows that it may find.
  std::span<const RowList> among{};
  SearchOptions options{};
};

/// Throws kInvalidArgument unless an option has no entry, one, or one for each query.
void check_count(std::size_t entries, std::size_t queries, const char* name);

/// As Snapshot::search, for the whole batch with at most one filter.
[[nodiscard]] Neighbors find_rows(const State& state, const FieldSearch& search, std::size_t k,
                                  Cancellation& cancellation);

[[nodiscard]] Ranking rank_rows(const State& state, const FieldSearch& search, std::size_t k,
                                Cancellation& cancellation);

}  // namespace nearfield::collection
