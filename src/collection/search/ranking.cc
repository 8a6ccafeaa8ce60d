// A *group* is the queries of a batch that have the same filter. A large group gets a search of its
// own, with the filter's bitmap. For a small one, that search's fixed cost would dominate, so the
// small groups go together in one exact search, in which each query has its group's list of rows.
#include "collection/search/ranking.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "base/elements.h"
#include "base/errors.h"
#include "base/parallel.h"
#include "collection/search/bulk.h"

namespace nearfield::collection {
namespace {

/// About the least that a filtered search of its own takes.
constexpr double kSecondsPerSearch = 200e-6;
/// A longer list of rows takes the host more time to prepare than such a search takes.
constexpr std::size_t kLongestList = std::size_t{1} << 14;

using QueryNumbers = std::vector<std::size_t>;

struct Group {
  std::string_view where;
  QueryNumbers queries{};
  /// The rows that pass: the list for a small group, and else the bitmap, or null for every row.
  std::optional<RowList> list{};
  std::shared_ptr<const Bitmap> bitmap{};
};

void check_count(std::size_t entries, std::size_t queries, const char* name) {
  if (entries > 1 && entries != queries) {
    refuse(name, " has ", entries, " entries, but there are ", queries, " queries");
  }
}

std::vector<Group> group_by_filter(const Strings& where) {
  std::vector<Group> groups;
  std::unordered_map<std::string_view, std::size_t> group_of;
  for (std::size_t query = 0; query < where.size(); ++query) {
    const auto [place, is_new] = group_of.try_emplace(where[query], groups.size());
    if (is_new) {
      groups.push_back({.where = where[query]});
    }
    groups[place->second].queries.push_back(query);
  }
  return groups;
}

/// Some of the queries, which are on the host, as one matrix of the same type.
MatrixView select_queries(const MatrixView& queries, const QueryNumbers& numbers,
                          Cancellation& cancellation) {
  if (std::ranges::is_sorted(numbers) && numbers.back() - numbers.front() + 1 == numbers.size()) {
    return queries.slice(numbers.front(), numbers.size());
  }
  const Elements source = elements_of(queries);
  const std::size_t size = size_of(queries.dtype);
  const std::size_t row_bytes = queries.cols * size;
  const auto copy = allocate_array<std::uint8_t>(numbers.size(), row_bytes);
  const std::size_t run = std::cmp_equal(queries.col_stride, size) ? queries.cols : 1;
  const std::size_t rows_per_task = ceil_div(std::size_t{1} << 18, row_bytes);
  for_each_range(numbers.size(), rows_per_task, cancellation, [&](const TaskRange& range) {
    for (std::size_t row = range.first; row < range.end; ++row) {
      for (std::size_t col = 0; col < queries.cols; col += run) {
        std::memcpy(copy.data() + row * row_bytes + col * size, source.at(numbers[row], col),
                    run * size);
      }
    }
  });
  MatrixView view = MatrixView::of(copy.data(), queries.dtype, numbers.size(), queries.cols);
  view.owner = copy.view().owner;
  return view;
}

/// One call's search.
class Search {
 public:
  Search(const State& state, const MatrixView& queries, const QueryOptions& options,
         Cancellation& cancellation)
      : state_(state), queries_(queries), options_(options), cancellation_(cancellation) {
    check_count(options.where.size(), queries.rows, "where");
    check_count(options.exclude.size(), queries.rows, "exclude");
    if (!vectors().dim()) {
      stand_in_.emplace(state.fields.unnamed().store()).match_dim(queries);
    }
    // With several searches, an error would otherwise number a bad query by its place in one.
    vectors().check_queries(queries, /*checks_values=*/options.where.size() > 1, options.stream,
                            cancellation_);
  }

  /// Searches for all the queries with the first filter.
  [[nodiscard]] Neighbors run_all(std::size_t k, Output output) {
    const auto allowed = state_.allowed_by(
        options_.where.empty() ? "{}" : std::string_view(options_.where.front()), cancellation_);
    QueryNumbers numbers(options_.exclude.empty() ? 0 : queries_.rows);
    std::iota(numbers.begin(), numbers.end(), 0);
    SearchOptions options = options_for(numbers);
    options.output = output;
    return vectors().search(queries_, k, options, allowed.get());
  }

  [[nodiscard]] Ranking rank(std::size_t k) && {
    // Hits have no padding, so a huge k need not be paid for.
    k = std::min(k, std::max<std::size_t>(state_.records.size(), 1));
    ranking_.places.resize(queries_.rows);
    std::vector<Group> groups = group_by_filter(options_.where);
    if (groups.size() <= 1) {
      QueryNumbers all(queries_.rows);
      std::iota(all.begin(), all.end(), 0);
      keep(run_all(k, Output::kHost), all);
      return std::move(ranking_);
    }

    std::vector<std::int32_t> status;
    if (!queries_.location.is_host()) {
      index::HostQueries on_host = vectors().download(queries_, options_.stream, cancellation_);
      queries_ = std::move(on_host.view);
      status = std::move(on_host.status);
    }
    const std::size_t step = groups_at_once();
    for (std::size_t first = 0; first < groups.size(); first += step) {
      run_groups(std::span(groups).subspan(first, std::min(step, groups.size() - first)), k);
    }
    for (std::size_t query = 0; query < status.size(); ++query) {
      if (status[query] != kOk) {
        ranking_.places[query].count = 0;
      }
    }
    return std::move(ranking_);
  }

 private:
  [[nodiscard]] const index::VectorStore& vectors() const {
    return stand_in_ ? *stand_in_ : state_.fields.unnamed().store();
  }

  /// Bounds the memory that the groups' bitmaps and lists take at one time.
  [[nodiscard]] std::size_t groups_at_once() const {
    constexpr std::size_t kMostBytes = std::size_t{256} << 20;
    const std::size_t each = std::max<std::size_t>(state_.records.rows() / 8, 16 * kLongestList);
    return ceil_div(kMostBytes, each);
  }

  void run_groups(std::span<Group> groups, std::size_t k) {
    find_passing_rows(groups);
    // Every query of a search steps through as many positions as the longest list has, so lists go
    // together only with those of a similar length.
    constexpr std::size_t kShortList = 1024;
    std::map<int, std::vector<Group*>> by_length;
    for (Group& group : groups) {
      if (group.list) {
        by_length[static_cast<int>(std::bit_width(group.list->size() / kShortList))].push_back(
            &group);
      } else {
        const std::shared_ptr<const Bitmap> allowed = std::move(group.bitmap);
        const std::size_t passing = allowed ? std::max<std::size_t>(allowed->count(), 1) : k;
        run_some(group.queries, std::min(k, passing), options_for(group.queries), allowed.get());
      }
    }
    for (const auto& [length, small_groups] : by_length) {
      run_with_lists(small_groups, k);
    }
  }

  /// Gives each group its list or its bitmap.
  void find_passing_rows(std::span<Group> groups) {
    constexpr std::size_t kFiltersPerTask = 16;
    std::vector<std::unique_ptr<const Filter>> filters(groups.size());
    for_each_range(groups.size(), kFiltersPerTask, cancellation_, [&](const TaskRange& range) {
      for (std::size_t i = range.first; i < range.end; ++i) {
        filters[i] = std::make_unique<const Filter>(groups[i].where);
      }
    });
    Matcher matcher = state_.matcher();
    for (const auto& filter : filters) {
      matcher.fetch(*filter, cancellation_);
    }
    const double most_scores = vectors().scoring_rate() * kSecondsPerSearch;
    for_each_range(groups.size(), kFiltersPerTask, cancellation_, [&](const TaskRange& range) {
      for (std::size_t i = range.first; i < range.end; ++i) {
        const auto longest = static_cast<std::size_t>(most_scores) / groups[i].queries.size();
        evaluate(groups[i], matcher, *std::exchange(filters[i], nullptr),
                 std::min(longest, kLongestList));
      }
    });
  }

  /// Gives a group its list if that has at most `longest` rows, and else its bitmap.
  void evaluate(Group& group, const Matcher& matcher, const Filter& filter,
                std::size_t longest) const {
    const bool may_list = options_.method != Method::kWalk;
    if (auto few = may_list ? matcher.few_matching(filter) : std::nullopt;
        few && few->size() <= longest) {
      group.list = std::move(few);
      return;
    }
    Cancellation never;  // This may be a thread of the pool.
    group.bitmap = state_.allowed_by(group.where, never);
    if (may_list && group.bitmap && group.bitmap->count() <= longest) {
      group.list = std::exchange(group.bitmap, nullptr)->list();
    }
  }

  /// A group's queries are adjacent in the search, so that its rows stay in the device's cache.
  void run_with_lists(const std::vector<Group*>& groups, std::size_t k) {
    QueryNumbers numbers;
    std::vector<std::uint32_t> list_numbers;
    std::vector<std::int64_t> offsets{0};
    std::size_t longest = 1;
    for (const Group* group : groups) {
      const std::size_t length = group->list.value().size();
      numbers.insert(numbers.end(), group->queries.begin(), group->queries.end());
      list_numbers.resize(numbers.size(), static_cast<std::uint32_t>(offsets.size() - 1));
      offsets.push_back(offsets.back() + static_cast<std::int64_t>(length));
      longest = std::max(longest, length);
    }
    const auto rows = allocate_array<std::int64_t>(offsets.back());
    for (std::size_t i = 0; i < groups.size(); ++i) {
      std::ranges::copy(std::exchange(groups[i]->list, std::nullopt).value(),
                        rows.data() + offsets[i]);
    }
    SearchOptions options = options_for(numbers);
    options.allow = detail::Access::shared_lists(offsets, rows.span(), list_numbers);
    options.method = options.method.value_or(Method::kScan);
    run_some(numbers, std::min(k, longest), options, nullptr);
  }

  void run_some(const QueryNumbers& numbers, std::size_t k, const SearchOptions& options,
                const Bitmap* allowed) {
    keep(vectors().search(select_queries(queries_, numbers, cancellation_), k, options, allowed),
         numbers);
  }

  void keep(Neighbors found, const QueryNumbers& numbers) {
    const auto search = static_cast<std::uint32_t>(ranking_.searches.size());
    const std::span counts = found.counts.span();
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      ranking_.places[numbers[i]] = {search, i, static_cast<std::size_t>(counts[i])};
    }
    ranking_.searches.push_back(std::move(found));
  }

  /// The options of a search for some of the queries. Valid until the next call.
  [[nodiscard]] SearchOptions options_for(const QueryNumbers& numbers) {
    return {.exclude = excluded(numbers),
            .threshold = options_.threshold,
            .ef = options_.ef,
            .recall = options_.recall,
            .exact = options_.exact,
            .method = options_.method,
            .output = Output::kHost,
            .stream = options_.stream,
            .timeout = cancellation_.remaining(),
            .interrupt = options_.interrupt};
  }

  [[nodiscard]] RowFilter excluded(const QueryNumbers& numbers) {
    const std::vector<Strings>& lists = options_.exclude;
    if (lists.empty()) {
      return {};
    }
    excluded_rows_.clear();
    excluded_offsets_ = {0};
    const bool is_per_query = lists.size() > 1 || numbers.size() == 1;
    for (std::size_t i = 0; i < (is_per_query ? numbers.size() : 1); ++i) {
      for (const std::string& id : lists[lists.size() > 1 ? numbers[i] : 0]) {
        if (const std::uint32_t row = state_.records.find(id); row != kNoRow) {
          excluded_rows_.push_back(row);
        }
      }
      excluded_offsets_.push_back(std::ssize(excluded_rows_));
    }
    return is_per_query ? RowFilter::ragged(excluded_offsets_, excluded_rows_)
                        : RowFilter::rows(MatrixView::of(excluded_rows_));
  }

  const State& state_;
  MatrixView queries_;
  const QueryOptions& options_;
  Cancellation& cancellation_;
  /// While the collection has no dimension: an empty store that has the queries'.
  std::optional<index::VectorStore> stand_in_;
  std::vector<std::int64_t> excluded_rows_;
  std::vector<std::int64_t> excluded_offsets_;
  Ranking ranking_;
};

}  // namespace

Neighbors find_rows(const State& state, const MatrixView& queries, std::size_t k,
                    const QueryOptions& options) {
  if (options.where.size() > 1 || options.with_vectors || options.keys) {
    refuse(
        "a snapshot's search takes one filter for all queries, and gives no vectors or keys, "
        "unless its result is a table (output=\"arrow\", or search_table in C++)");
  }
  Cancellation cancellation(options.timeout, options.interrupt);
  return Search(state, queries, options, cancellation).run_all(k, options.output);
}

Ranking rank_rows(const State& state, const MatrixView& queries, std::size_t k,
                  const QueryOptions& options, Cancellation& cancellation) {
  return Search(state, queries, options, cancellation).rank(k);
}

}  // namespace nearfield::collection
