// Runs a Query, with the queries inside it, and remembers the plans of the searches that this took.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "collection/search/field_search.h"
#include "collection/search/fusion.h"

namespace nearfield::collection {

/// Some queries of the batch, and the rows that each may find.
struct Selection {
  QueryNumbers queries{};  ///< They may repeat.
  Strings where{};         ///< None, one for all of `queries`, or one for each.
  /// None, or the only rows that each of `queries` may find.
  std::vector<RowList> among{};
};

/// Each query's rows. None is marked as complete.
[[nodiscard]] std::vector<Ranked> lists_of(const Ranking& ranking);

/// The entry of filters that are none, one for all, or one for each.
[[nodiscard]] inline std::string_view filter_at(const Strings& where, std::size_t index) {
  return where.empty() ? "{}" : std::string_view(where[where.size() > 1 ? index : 0]);
}

/// The filter that holds where both do.
[[nodiscard]] std::string both_filters(std::string_view one, std::string_view other);

/// One call's search. Its arguments must outlive it.
class Ranker {
 public:
  /// Throws kInvalidArgument for a query that is past a limit, or has a bad setting.
  Ranker(const State& state, const Query& query, const QueryOptions& options,
         Cancellation& cancellation);

  /// The size of the batch.
  [[nodiscard]] std::size_t size() const noexcept { return size_.value_or(0); }
  [[nodiscard]] const Query& query() const noexcept { return query_; }
  /// The field whose scores the results have, or null if they are fused.
  [[nodiscard]] const FieldSet::Entry* scored_field() const;
  [[nodiscard]] bool has_inner_queries() const {
    return scored_field() == nullptr || !query_.among.empty();
  }
  /// Whether lower scores are better.
  [[nodiscard]] bool has_distances() const { return gives_distances(query_); }

  /// The whole batch, with the search's filters.
  [[nodiscard]] Selection everything() const;

  /// Runs the query once. Each query in it that has no `k` takes `depth` records. The result has
  /// all that this finds, which for a fusion may be more than `depth`.
  [[nodiscard]] std::vector<Ranked> run(const Selection& selection, std::size_t depth);

  /// The first `count` results of each query, or more, in an order that depends on `page_size` but
  /// not on `count`. So pages of that size neither repeat nor skip a record.
  [[nodiscard]] std::vector<Ranked> first(std::size_t count, std::size_t page_size);

  /// Gives a ranking one plan for each query, which sums up the searches so far.
  void describe(Ranking& ranking) const;
  /// One plan that sums up those of all queries.
  [[nodiscard]] Plan overall_plan() const;
  /// As Neighbors::status. A bad query on a GPU finds nothing, also in a fusion.
  [[nodiscard]] const std::vector<std::int32_t>& status() const noexcept { return status_; }

 private:
  /// How one field was searched.
  struct Step {
    const FieldSet::Entry* field;
    Plan plan;
  };

  void check(const Query& query);
  void add_search(const Query& query);
  [[nodiscard]] bool gives_distances(const Query& query) const;
  [[nodiscard]] bool is_exhaustive() const;

  [[nodiscard]] std::vector<Ranked> run(const Query& query, const Selection& given,
                                        std::size_t depth);
  [[nodiscard]] std::vector<Ranked> run_inner(const Query& query, const Selection& selection,
                                              std::size_t depth);
  [[nodiscard]] std::vector<bool> choose_candidates(const Query& query, Selection& selection,
                                                    std::size_t depth);
  [[nodiscard]] std::vector<Ranked> run_fusion(const Fusion& fusion, const Selection& selection,
                                               std::size_t depth);
  [[nodiscard]] std::vector<Ranked> run_field(const Query& query, const Selection& selection,
                                              std::size_t k);
  [[nodiscard]] std::size_t step_number(const FieldSet::Entry* field, const Plan& plan);
  [[nodiscard]] Plan plan_of(const std::set<std::size_t>& steps) const;

  const State& state_;
  const Query& query_;
  const QueryOptions& options_;
  Cancellation& cancellation_;
  std::optional<std::size_t> size_;
  std::map<const Query*, FieldSearch> searches_;  ///< Of the queries that are no fusions.
  std::vector<Step> steps_;
  std::vector<std::set<std::size_t>> steps_taken_;  ///< By each query of the batch.
  std::vector<std::int32_t> status_;
};

}  // namespace nearfield::collection
