// The queries of a batch that have the same filter are a *cohort*. A large cohort gets a search of
// its own, with the filter's bitmap. For a small one, that search's fixed cost would dominate, so
// the small ones go together in one exact search, in which each query has its cohort's list of
// rows.
#include "collection/search/field_search.h"

#include <algorithm>
#include <bit>
#include <map>
#include <memory>
#include <numeric>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <variant>

#include "base/errors.h"
#include "collection/fields/values.h"
#include "collection/search/bulk.h"
#include "runtime/transfer.h"

namespace nearfield::collection {
namespace {

/// About the least that a filtered search of its own takes.
constexpr double kSecondsPerSearch = 200e-6;
/// A longer list of rows takes the host more time to prepare than such a search takes.
constexpr std::size_t kLongestList = std::size_t{1} << 14;

QueryNumbers numbers_below(std::size_t count) {
  QueryNumbers numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

/// The memory of a RowLists.
struct ListsOfRows {
  void add(const RowList& list) {
    rows.insert(rows.end(), list.begin(), list.end());
    offsets.push_back(std::ssize(rows));
    longest = std::max(longest, list.size());
  }
  [[nodiscard]] RowLists view() const { return {offsets, rows, list_numbers}; }

  std::vector<std::int64_t> offsets{0};
  std::vector<std::int64_t> rows{};
  std::vector<std::uint32_t> list_numbers{};
  std::size_t longest = 1;
};

struct Cohort {
  std::string_view where;
  QueryNumbers places{};  ///< Among the queries that are searched for.
  /// The rows that pass: the list for a small cohort, and else the bitmap, or null for every row.
  std::optional<RowList> list{};
  std::shared_ptr<const Bitmap> bitmap{};
};

std::vector<Cohort> cohorts_of(std::span<const std::string> where) {
  std::vector<Cohort> cohorts;
  std::unordered_map<std::string_view, std::size_t> cohort_of;
  for (std::size_t place = 0; place < where.size(); ++place) {
    const auto [known, is_new] = cohort_of.try_emplace(where[place], cohorts.size());
    if (is_new) {
      cohorts.push_back({.where = where[place]});
    }
    cohorts[known->second].places.push_back(place);
  }
  return cohorts;
}

/// One call's search.
class Search {
 public:
  Search(const State& state, const FieldSearch& search, Cancellation& cancellation)
      : state_(state),
        search_(search),
        cancellation_(cancellation),
        dense_(search.dense()),
        queries_(search.queries),
        count_(search.chosen != nullptr ? search.chosen->size() : search.size()) {
    check_count(search.where.size(), count_, "where");
    check_count(search.exclude.size(), search.size(), "exclude");
    if (dense_ == nullptr && search.options.method == Method::kWalk) {
      refuse(R"(method "walk" needs a graph, but the field ")", search.field->name, "\" has none");
    }
  }

  /// Searches for the whole batch, with the first filter.
  [[nodiscard]] Neighbors run_all(std::size_t k, Output output) {
    const std::string_view where =
        search_.where.empty() ? "{}" : std::string_view(search_.where.front());
    Scope scope{.allowed = state_.allowed_by(where, cancellation_)};
    const bool needs_places = !search_.exclude.empty() || !search_.among.empty();
    return run(queries_, numbers_below(needs_places ? count_ : 0), k, std::move(scope), output);
  }

  [[nodiscard]] Ranking rank(std::size_t k) && {
    // Hits have no padding, so a huge k need not be paid for.
    k = std::min(k, std::max<std::size_t>(state_.records.size(), 1));
    index::check_k(k, /*queries=*/0);
    const bool is_whole =
        search_.chosen == nullptr || *search_.chosen == numbers_below(search_.size());
    std::vector<Cohort> cohorts = cohorts_of(search_.where);
    if (is_whole && cohorts.size() <= 1) {
      return rank_all(k);
    }
    if (is_whole) {
      in_field(search_.field->name, [&] { check_queries(); });
    }
    if (search_.where.size() <= 1) {
      cohorts = {{.where = cohorts.empty() ? "{}" : cohorts.front().where,
                  .places = numbers_below(count_)}};
    }
    const std::vector<std::int32_t> status = download_queries();
    results_.resize(count_);
    const std::size_t step = cohorts_at_once();
    for (std::size_t first = 0; first < cohorts.size(); first += step) {
      run_cohorts(std::span(cohorts).subspan(first, std::min(step, cohorts.size() - first)), k);
    }
    for (std::size_t place = 0; !status.empty() && place < count_; ++place) {
      if (status[number_at(place)] != kOk) {
        results_[place].count = 0;
        bad_queries_.push_back(number_at(place));
      }
    }
    return join_results();
  }

 private:
  /// Where one query's results are: the first `count` in a row of one of `searches_`.
  struct Result {
    std::uint32_t search = 0;
    std::size_t index = 0;
    std::size_t count = 0;
  };

  [[nodiscard]] std::size_t number_at(std::size_t place) const {
    return search_.chosen != nullptr ? (*search_.chosen)[place] : place;
  }

  [[nodiscard]] Ranking rank_all(std::size_t k) {
    Neighbors found = run_all(k, Output::kHost);
    const std::size_t width = found.rows.cols();
    if (std::ranges::count(found.counts.span(), width) != static_cast<std::ptrdiff_t>(count_)) {
      results_.resize(count_);
      keep(std::move(found), numbers_below(count_));
      return join_results();
    }
    // Without padding, the results need no copy.
    Ranking ranking{.offsets = allocate_array<std::int64_t>(count_ + 1),
                    .rows = as_one_column(found.rows),
                    .scores = as_one_column(found.scores),
                    .plans = {std::move(found.plan)},
                    .plan_numbers = std::vector<std::uint32_t>(count_)};
    for (std::size_t query = 0; query <= count_; ++query) {
      ranking.offsets.data()[query] = static_cast<std::int64_t>(query * width);
    }
    return ranking;
  }

  [[nodiscard]] Ranking join_results() {
    Ranking ranking{.offsets = allocate_array<std::int64_t>(count_ + 1),
                    .bad_queries = std::move(bad_queries_)};
    std::int64_t* offsets = ranking.offsets.data();
    offsets[0] = 0;
    ranking.plan_numbers.reserve(count_);
    for (std::size_t place = 0; place < count_; ++place) {
      offsets[place + 1] = offsets[place] + static_cast<std::int64_t>(results_[place].count);
      ranking.plan_numbers.push_back(results_[place].search);
    }
    ranking.rows = allocate_array<std::int64_t>(offsets[count_]);
    ranking.scores = allocate_array<float>(offsets[count_]);
    for (std::size_t place = 0; place < count_; ++place) {
      const auto [search, index, count] = results_[place];
      const Neighbors& found = searches_[search];
      const std::size_t first = index * found.rows.cols();
      std::copy_n(found.rows.data() + first, count, ranking.rows.data() + offsets[place]);
      std::copy_n(found.scores.data() + first, count, ranking.scores.data() + offsets[place]);
    }
    for (Neighbors& found : searches_) {
      ranking.plans.push_back(std::move(found.plan));
    }
    return ranking;
  }

  /// With several searches, an error would otherwise number a bad query by its place in one.
  void check_queries() const {
    const auto* vectors = std::get_if<MatrixView>(&queries_);
    if (vectors != nullptr && dense_ != nullptr && dense_->store().dim()) {
      dense_->store().check_queries(*vectors, /*checks_values=*/true, search_.options.stream,
                                    cancellation_);
    } else {
      const auto no_rows = std::make_shared<Bitmap>(state_.records.rows(), false);
      static_cast<void>(
          search_.field->store->search(queries_, 1, {.allowed = no_rows}, options(Output::kHost)));
    }
  }

  /// Brings queries from a GPU to the host. For dense ones, returns each one's status.
  [[nodiscard]] std::vector<std::int32_t> download_queries() {
    auto* multi = std::get_if<MultiView>(&queries_);
    MatrixView* vectors = multi != nullptr ? &multi->vectors : std::get_if<MatrixView>(&queries_);
    if (vectors == nullptr || vectors->location.is_host()) {
      return {};
    }
    const std::optional<Stream> stream = search_.options.stream;
    if (dense_ == nullptr || !dense_->store().dim()) {
      *vectors = runtime::download(*vectors, stream.value_or(Stream{}), cancellation_);
      return {};
    }
    index::HostQueries on_host = dense_->store().download(*vectors, stream, cancellation_);
    *vectors = std::move(on_host.view);
    return std::move(on_host.status);
  }

  /// Bounds the memory that the cohorts' bitmaps and lists take at one time.
  [[nodiscard]] std::size_t cohorts_at_once() const {
    constexpr std::size_t kMostBytes = std::size_t{256} << 20;
    const std::size_t each = std::max<std::size_t>(state_.records.rows() / 8, 16 * kLongestList);
    return ceil_div(kMostBytes, each);
  }

  void run_cohorts(std::span<Cohort> cohorts, std::size_t k) {
    find_passing_rows(cohorts);
    // Every query of a search steps through as many positions as the longest list has, so lists go
    // together only with those of a similar length.
    constexpr std::size_t kShortList = 1024;
    std::map<int, std::vector<Cohort*>> by_length;
    for (Cohort& cohort : cohorts) {
      if (cohort.list) {
        by_length[static_cast<int>(std::bit_width(cohort.list->size() / kShortList))].push_back(
            &cohort);
      } else {
        Scope scope{.allowed = std::move(cohort.bitmap)};
        const std::size_t passing = scope.allowed ? scope.allowed->count() : k;
        run_some(cohort.places, std::clamp<std::size_t>(passing, 1, k), std::move(scope));
      }
    }
    for (const auto& [length, small_cohorts] : by_length) {
      run_with_lists(small_cohorts, k);
    }
  }

  /// Gives each cohort its list or its bitmap.
  void find_passing_rows(std::span<Cohort> cohorts) {
    constexpr std::size_t kFiltersPerTask = 16;
    std::vector<std::unique_ptr<const Filter>> filters(cohorts.size());
    for_each_range(cohorts.size(), kFiltersPerTask, cancellation_, [&](const TaskRange& range) {
      for (std::size_t i = range.first; i < range.end; ++i) {
        filters[i] = std::make_unique<const Filter>(cohorts[i].where);
      }
    });
    Matcher matcher = state_.matcher();
    for (const auto& filter : filters) {
      matcher.fetch(*filter, cancellation_);
    }
    const std::size_t most_scores =
        dense_ != nullptr
            ? static_cast<std::size_t>(dense_->store().scoring_rate() * kSecondsPerSearch)
            : kLongestList;
    for_each_range(cohorts.size(), kFiltersPerTask, cancellation_, [&](const TaskRange& range) {
      for (std::size_t i = range.first; i < range.end; ++i) {
        evaluate(cohorts[i], matcher, *std::exchange(filters[i], nullptr),
                 std::min(most_scores / cohorts[i].places.size(), kLongestList));
      }
    });
  }

  /// Gives a cohort its list if that has at most `longest` rows, and else its bitmap.
  void evaluate(Cohort& cohort, const Matcher& matcher, const Filter& filter,
                std::size_t longest) const {
    const bool may_list = search_.options.method != Method::kWalk && search_.among.empty();
    if (auto few = may_list ? matcher.few_matching(filter) : std::nullopt;
        few && few->size() <= longest) {
      cohort.list = std::move(few);
      return;
    }
    Cancellation never;  // This may be a thread of the pool.
    cohort.bitmap = state_.allowed_by(cohort.where, never);
    if (may_list && cohort.bitmap && cohort.bitmap->count() <= longest) {
      cohort.list = std::exchange(cohort.bitmap, nullptr)->list();
    }
  }

  /// A cohort's queries are adjacent in the search, so that its rows stay in the device's cache.
  void run_with_lists(const std::vector<Cohort*>& cohorts, std::size_t k) {
    QueryNumbers places;
    ListsOfRows lists;
    for (Cohort* cohort : cohorts) {
      places.insert(places.end(), cohort->places.begin(), cohort->places.end());
      lists.list_numbers.resize(places.size(),
                                static_cast<std::uint32_t>(lists.offsets.size() - 1));
      lists.add(std::exchange(cohort->list, std::nullopt).value());
    }
    run_some(places, std::min(k, lists.longest), {.among = lists.view()});
  }

  void run_some(const QueryNumbers& places, std::size_t k, Scope scope) {
    QueryNumbers numbers(places.size());
    std::ranges::transform(places, numbers.begin(),
                           [&](std::size_t place) { return number_at(place); });
    QueryCopier copier(numbers, cancellation_);
    keep(run(std::visit(copier, queries_), places, k, std::move(scope), Output::kHost), places);
  }

  void keep(Neighbors found, const QueryNumbers& places) {
    const auto search = static_cast<std::uint32_t>(searches_.size());
    const std::span counts = found.counts.span();
    for (std::size_t i = 0; i < places.size(); ++i) {
      results_[places[i]] = {search, i, static_cast<std::size_t>(counts[i])};
      if (found.status.data()[i] != kOk) {
        bad_queries_.push_back(number_at(places[i]));
      }
    }
    searches_.push_back(std::move(found));
  }

  /// One search of the field, for the `queries` that are at `places`.
  [[nodiscard]] Neighbors run(const FieldQueries& queries, const QueryNumbers& places,
                              std::size_t k, Scope scope, Output output) const {
    SearchOptions settings = options(output);
    ListsOfRows candidates;
    if (!search_.among.empty()) {
      for (const std::size_t place : places) {
        candidates.add(search_.among[place]);
      }
      scope.among = candidates.view();
      k = std::min(k, candidates.longest);
      const auto quantized =
          dense_ != nullptr ? dense_->store().corpus().quantized() : std::nullopt;
      settings.exact = settings.exact || !quantized || quantized->originals != Originals::kNone;
    }
    if (scope.among && dense_ != nullptr) {
      settings.method = Method::kScan;
    }
    const ListsOfRows excluded = excluded_rows(places);
    if (!excluded.rows.empty()) {
      scope.excluded = excluded.view();
    }
    return in_field(search_.field->name,
                    [&] { return search_.field->store->search(queries, k, scope, settings); });
  }

  [[nodiscard]] SearchOptions options(Output output) const {
    SearchOptions settings = search_.options;
    settings.output = output;
    settings.timeout = cancellation_.remaining();
    return settings;
  }

  [[nodiscard]] ListsOfRows excluded_rows(const QueryNumbers& places) const {
    const std::span lists = search_.exclude;
    ListsOfRows excluded;
    for (std::size_t i = 0; i < (lists.size() > 1 ? places.size() : lists.size()); ++i) {
      RowList rows;
      for (const std::string& id : lists[lists.size() > 1 ? number_at(places[i]) : 0]) {
        if (const std::uint32_t row = state_.records.find(id); row != kNoRow) {
          rows.push_back(row);
        }
      }
      excluded.add(rows);
    }
    return excluded;
  }

  const State& state_;
  const FieldSearch& search_;
  Cancellation& cancellation_;
  const DenseField* dense_;
  FieldQueries queries_;
  std::size_t count_;  ///< Of the queries that are searched for.
  std::vector<Neighbors> searches_;
  std::vector<Result> results_;
  QueryNumbers bad_queries_;
};

/// The named fields of one kind.
template <class Kind>
std::vector<const FieldSet::Entry*> fields_of_kind(const FieldSet& fields) {
  std::vector<const FieldSet::Entry*> found;
  for (const FieldSet::Entry& field : fields) {
    if (!field.name.empty() && std::holds_alternative<Kind>(field.store->spec())) {
      found.push_back(&field);
    }
  }
  return found;
}

/// For a query that names no field.
template <class Kind>
const FieldSet::Entry& only_field(const FieldSet& fields, const char* noun) {
  const std::vector<const FieldSet::Entry*> suitable = fields_of_kind<Kind>(fields);
  if (suitable.size() > 1) {
    std::string names;
    for (const FieldSet::Entry* field : suitable) {
      names.append(names.empty() ? "\"" : ", \"").append(field->name).append("\"");
    }
    refuse("the collection has several fields of ", noun, ": ", names, "; choose one with field");
  }
  if (suitable.empty()) {
    refuse("the collection has no field of ", noun, " to search; add one with add_field");
  }
  return *suitable.front();
}

/// Null if the query searches no Dense field.
const DenseField* first_dense_field(const FieldSet& fields, const Query& query) {
  const DenseField* found = nullptr;
  if (const auto* fusion = std::get_if<Fusion>(&query.target)) {
    for (const Query& part : fusion->queries) {
      found = found != nullptr ? found : first_dense_field(fields, part);
    }
  } else {
    found = dynamic_cast<const DenseField*>(field_of(fields, query).store.get());
  }
  for (const Query& source : query.among) {
    found = found != nullptr ? found : first_dense_field(fields, source);
  }
  return found;
}

}  // namespace

const FieldSet::Entry& field_of(const FieldSet& fields, const Query& query) {
  if (query.field) {
    static_cast<void>(fields.at(*query.field));
    return *fields.find(*query.field);
  }
  if (std::holds_alternative<SparseView>(query.target)) {
    return only_field<Sparse>(fields, "sparse vectors");
  }
  if (std::holds_alternative<MultiView>(query.target)) {
    return only_field<Multi>(fields, "multi-vectors");
  }
  if (std::holds_alternative<Strings>(query.target)) {
    const FieldSet::Entry* usual = fields.find("text");
    return usual != nullptr && std::holds_alternative<Text>(usual->store->spec())
               ? *usual
               : only_field<Text>(fields, "text");
  }
  // Every collection has the field "", but one that has no dimension for it does not use it.
  return fields.unnamed().store().dim() || fields_of_kind<Dense>(fields).empty()
             ? *fields.begin()
             : only_field<Dense>(fields, "dense vectors");
}

const DenseField& compared_field(const FieldSet& fields, const Query& query) {
  if (const DenseField* searched = first_dense_field(fields, query)) {
    return *searched;
  }
  const std::vector<const FieldSet::Entry*> named = fields_of_kind<Dense>(fields);
  return fields.unnamed().store().dim() || named.size() != 1 ? fields.unnamed()
                                                             : fields.dense(named.front()->name);
}

FieldSearch FieldSearch::of(const State& state, const Query& query, const QueryOptions& options) {
  FieldSearch search{.field = &field_of(state.fields, query),
                     .exclude = options.exclude,
                     .where = options.where,
                     .options = {.threshold = options.threshold,
                                 .ef = options.ef,
                                 .recall = options.recall,
                                 .exact = options.exact,
                                 .method = options.method,
                                 .output = options.output,
                                 .stream = options.stream,
                                 .interrupt = options.interrupt}};
  std::visit(
      [&]<class Target>(const Target& target) {
        if constexpr (!std::is_same_v<Target, Fusion>) {
          search.queries = target;
        }
      },
      query.target);
  return search;
}

std::size_t FieldSearch::size() const {
  return std::visit(
      []<class Queries>(const Queries& batch) {
        if constexpr (std::is_same_v<Queries, MatrixView>) {
          return batch.rows;
        } else {
          return batch.size();
        }
      },
      queries);
}

void check_count(std::size_t entries, std::size_t queries, const char* name) {
  if (entries > 1 && entries != queries) {
    refuse(name, " has ", entries, " entries, but there are ", queries, " queries");
  }
}

Neighbors find_rows(const State& state, const FieldSearch& search, std::size_t k,
                    Cancellation& cancellation) {
  return Search(state, search, cancellation).run_all(k, search.options.output);
}

Ranking rank_rows(const State& state, const FieldSearch& search, std::size_t k,
                  Cancellation& cancellation) {
  return Search(state, search, cancellation).rank(k);
}

}  // namespace nearfield::collection
