// Groups a search's results by the values of a key.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "collection/search/ranker.h"

namespace nearfield::collection {

struct ResultGroup {
  std::string value{};  ///< As JSON, spelt as in the first record that was found with it.
  std::vector<ScoredRow> rows{};
};

/// Says which groups a record is in. Thread-safe.
class GroupKey {
 public:
  virtual ~GroupKey() = default;

  /// The values of a record's groups, each once.
  [[nodiscard]] virtual std::vector<Value> values_of(dom::object metadata) const = 0;
  /// One of a record's values as JSON.
  [[nodiscard]] virtual std::string spelling_of(const Value& value, dom::object metadata) const = 0;
  /// A filter that passes exactly the records of one group.
  [[nodiscard]] virtual std::string filter_for(const ResultGroup& group) const = 0;
  /// A filter that passes at least the records that are in some other group than these.
  [[nodiscard]] virtual std::string filter_besides(std::span<const ResultGroup> groups) const = 0;
};

/// A batch of queries that can be run again, with narrower filters.
struct GroupedSearch {
  Selection all{};  ///< The whole batch, with its filters.
  /// As Ranker::run.
  std::function<std::vector<Ranked>(const Selection&, std::size_t depth)> run{};
  bool has_distances = false;
  bool is_fused = false;
  bool has_inner_queries = false;
};

/// The `count` best groups after the first `offset`, each with its best `group_size` rows.
struct GroupPage {
  std::size_t offset = 0;
  std::size_t count = 0;
  std::size_t group_size = 1;
};

/// Each query's page of groups.
[[nodiscard]] std::vector<std::vector<ResultGroup>> find_groups(const RecordStore& records,
                                                                const GroupedSearch& search,
                                                                const GroupKey& key,
                                                                const GroupPage& page,
                                                                Cancellation& cancellation);

/// As `find_groups`, for k groups of `options.group_by`.
[[nodiscard]] std::vector<std::vector<ResultGroup>> best_groups(const State& state, Ranker& ranker,
                                                                std::size_t k,
                                                                const QueryOptions& options,
                                                                Cancellation& cancellation);

}  // namespace nearfield::collection
