// One search usually finds enough groups. Where a few groups crowd out the rest, further searches
// take only the records that have some other value. Last, each group that is not full gets a search
// of its own records. So the cost does not depend on how far down the ranking those records are.
#include "collection/search/groups.h"

#include <algorithm>
#include <deque>
#include <limits>
#include <map>
#include <span>
#include <string_view>
#include <unordered_set>
#include <utility>

#include "collection/search/bulk.h"

namespace nearfield::collection {
namespace {

/// The JSON of the element at `path` that gave a record one of its `distinct_values`.
std::string spelling_of(const Value& value, dom::object metadata, const Path& path) {
  if (path.has_function() && value.kind != Value::Kind::kMoment) {
    return json_of(value);
  }
  std::string json;
  const auto offer = [&](dom::element element) {
    if (json.empty() && comparable(value_of(element)) == value) {
      append_json(json, element);
    }
  };
  visit_elements(metadata, path, [&](dom::element found, bool /*is_in_list*/) {
    if (!found.is_array()) {
      offer(found);
      return;
    }
    for (const dom::element element : dom::array(found)) {
      offer(element);
    }
  });
  return json;
}

/// The groups of one query so far, best first.
struct QueryGroups {
  std::vector<ResultGroup> groups;
  /// For each group: whether the search that found it was complete, and so left out no row.
  std::vector<bool> has_all_rows;
  std::map<Value, std::size_t> numbers;
  std::deque<std::string> texts;  ///< Of the keys of `numbers`.
  bool is_complete = false;       ///< Whether there are no more groups.
  /// Fused scores depend on which records took part, so a later search's are lowered to this.
  float highest_score = std::numeric_limits<float>::infinity();
};

class Grouper {
 public:
  Grouper(const RecordStore& records, const GroupedSearch& search, const Strings& keys,
          const GroupPage& page, Cancellation& cancellation)
      : records_(records),
        search_(search),

        cancellation_(cancellation),
        first_(std::min<std::size_t>(page.offset, kMaxRows)),
        end_(first_ + std::min<std::size_t>(page.count, kMaxRows)),
        group_size_(std::min(page.group_size, records_.size() + 1)),
        depth_(std::clamp<std::size_t>(page.count, kDefaultCandidates, kMaxRows)),
        queries_(search.all.queries.size()) {
    for (const std::string& key : keys) {
      const Path& path = paths_.emplace_back(path_of(key));
      append_json_string(json_keys_.emplace_back(),
                         key.starts_with('$') && !path.json_path ? "\\" + key : key);
    }
  }

  [[nodiscard]] std::vector<std::vector<ResultGroup>> run() && {
    constexpr std::size_t kQueriesAtOnce = 64;  // Bounds the memory of their filters.
    const Selection& all = search_.all;
    search_for_groups(all, depth_);
    for (std::size_t first = 0; first < queries_.size(); first += kQueriesAtOnce) {
      const auto some =
          std::span(all.queries).subspan(first, std::min(kQueriesAtOnce, queries_.size() - first));
      find_missing_groups(some);
      fill_groups(some);
    }
    std::vector<std::vector<ResultGroup>> pages;
    pages.reserve(queries_.size());
    for (QueryGroups& query : queries_) {
      std::vector<ResultGroup>& groups = pages.emplace_back(std::move(query.groups));
      groups.erase(groups.begin(),
                   groups.begin() + static_cast<std::ptrdiff_t>(std::min(first_, groups.size())));
    }
    return pages;
  }

 private:
  void search_for_groups(const Selection& selection, std::size_t depth) {
    constexpr std::size_t kQueriesPerTask = 8;
    const std::vector<Ranked> lists = search_.run(selection, depth);
    for_each_range(lists.size(), kQueriesPerTask, cancellation_, [&](const TaskRange& range) {
      JsonParser parser;
      for (std::size_t i = range.first; i < range.end; ++i) {
        add_groups(queries_[selection.queries[i]], lists[i], parser);
      }
    });
  }

  /// A record's values, each with the path at which it is.
  [[nodiscard]] std::vector<std::pair<Value, const Path*>> values_of(dom::object metadata) const {
    std::vector<std::pair<Value, const Path*>> values;
    for (const Path& path : paths_) {
      for (const Value& value : distinct_values(metadata, path)) {
        values.emplace_back(value, &path);
      }
    }
    return values;
  }

  /// Makes groups of the values that are new. A search for those sees only some records of the
  /// earlier groups, so it adds nothing to them.
  void add_groups(QueryGroups& query, const Ranked& list, JsonParser& parser) const {
    const std::size_t earlier = query.groups.size();
    std::size_t full = earlier;
    for (auto found = list.rows.begin(); found != list.rows.end() && full < end_; ++found) {
      const dom::object metadata = parser.parse(records_.metadata(found->row));
      for (auto [value, path] : values_of(metadata)) {
        auto known = query.numbers.find(value);
        if (known == query.numbers.end() && query.groups.size() < end_) {
          query.groups.push_back({.value = spelling_of(value, metadata, *path)});
          query.has_all_rows.push_back(list.is_complete);
          value.text = query.texts.emplace_back(value.text);
          known = query.numbers.emplace(value, query.numbers.size()).first;
        }
        if (known != query.numbers.end() && known->second >= earlier) {
          std::vector<ScoredRow>& rows = query.groups[known->second].rows;
          if (rows.size() < group_size_) {
            rows.push_back({found->row, std::min(found->score, query.highest_score)});
            full += rows.size() == group_size_ ? 1 : 0;
          }
        }
      }
    }
    query.is_complete = list.is_complete;
    if (search_.is_fused && !list.rows.empty()) {
      query.highest_score = std::min(query.highest_score, list.rows.back().score);
    }
  }

  void find_missing_groups(std::span<const std::size_t> numbers) {
    for (std::size_t depth = depth_;; depth = std::min(2 * depth, std::max(depth_, kDeepest))) {
      Selection selection;
      for (const std::size_t number : numbers) {
        if (const QueryGroups& query = queries_[number];
            !query.is_complete && query.groups.size() < end_) {
          std::string known;
          for (const ResultGroup& group : query.groups) {
            known.append(known.empty() ? "" : ",").append(group.value);
          }
          select(selection, number, R"({"$except":[)" + known + "]}");
        }
      }
      if (selection.queries.empty()) {
        return;
      }
      search_for_groups(selection, depth);
    }
  }

  void fill_groups(std::span<const std::size_t> numbers) {
    Selection selection;
    std::vector<ResultGroup*> unfilled;
    for (const std::size_t number : numbers) {
      QueryGroups& query = queries_[number];
      for (std::size_t group = first_; group < query.groups.size(); ++group) {
        if (!query.has_all_rows[group] && query.groups[group].rows.size() < group_size_) {
          unfilled.push_back(&query.groups[group]);
          select(selection, number, query.groups[group].value);
        }
      }
    }
    if (unfilled.empty()) {
      return;
    }
    const std::size_t depth =
        search_.has_inner_queries ? std::max(depth_, group_size_) : group_size_;
    const std::vector<Ranked> lists = search_.run(selection, depth);
    for (std::size_t i = 0; i < lists.size(); ++i) {
      fill(unfilled[i]->rows, lists[i], queries_[selection.queries[i]].highest_score);
    }
  }

  void fill(std::vector<ScoredRow>& rows, const Ranked& members, float highest_score) const {
    std::unordered_set<std::uint32_t> known;
    for (const ScoredRow& found : rows) {
      known.insert(found.row);
    }
    for (const ScoredRow& found : members.rows) {
      if (!known.contains(found.row)) {
        rows.push_back({found.row, std::min(found.score, highest_score)});
      }
    }
    // An approximate search may have missed a row that is better than those that it found.
    const float sign = search_.has_distances ? 1 : -1;
    std::ranges::stable_sort(rows, {}, [&](const ScoredRow& one) { return sign * one.score; });
    rows.resize(std::min(rows.size(), group_size_));
  }

  /// Adds a query that finds only the records in which a key meets a condition.
  void select(Selection& selection, std::size_t query, const std::string& condition) const {
    std::string filter;
    for (const std::string& key : json_keys_) {
      filter.append(filter.empty() ? "{" : ",{")
          .append(key)
          .append(":")
          .append(condition)
          .append("}");
    }
    if (json_keys_.size() > 1) {
      filter = R"({"$or":[)" + filter + "]}";
    }
    selection.queries.push_back(query);
    selection.where.push_back(both_filters(filter_at(search_.all.where, query), filter));
  }

  /// The searches for more groups double their depth up to this.
  static constexpr std::size_t kDeepest = std::size_t{1} << 16;

  const RecordStore& records_;
  const GroupedSearch& search_;
  Cancellation& cancellation_;
  std::vector<Path> paths_;
  Strings json_keys_;
  std::size_t first_;  ///< The page has the groups from this up to `end_`.
  std::size_t end_;
  std::size_t group_size_;
  std::size_t depth_;
  std::vector<QueryGroups> queries_;
};

}  // namespace

std::vector<std::vector<ResultGroup>> find_groups(const RecordStore& records,
                                                  const GroupedSearch& search, const Strings& keys,
                                                  const GroupPage& page,
                                                  Cancellation& cancellation) {
  return Grouper(records, search, keys, page, cancellation).run();
}

std::vector<std::vector<ResultGroup>> best_groups(const State& state, Ranker& ranker, std::size_t k,
                                                  const QueryOptions& options,
                                                  Cancellation& cancellation) {
  const GroupedSearch search{
      .all = ranker.everything(),
      .run = [&](const Selection& some, std::size_t depth) { return ranker.run(some, depth); },
      .has_distances = ranker.has_distances(),
      .is_fused = ranker.scored_field() == nullptr,
      .has_inner_queries = ranker.has_inner_queries()};
  return find_groups(state.records, search, {*options.group_by},
                     {.offset = options.offset, .count = k, .group_size = options.group_size},
                     cancellation);
}

}  // namespace nearfield::collection
