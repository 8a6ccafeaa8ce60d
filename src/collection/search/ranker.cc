#include "collection/search/ranker.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_set>
#include <variant>

#include "base/errors.h"
#include "collection/search/bulk.h"

namespace nearfield::collection {
namespace {

/// Counts a query and those inside it into `count`. It stops at a limit, however many there are.
void check_limits(const Query& query, std::size_t depth, std::size_t& count) {
  if (depth > kMaxQueryDepth) {
    refuse("queries are nested more than ", kMaxQueryDepth, " deep");
  }
  if (++count > kMaxQueries) {
    refuse("a search has more than ", kMaxQueries, " queries and fusions in all");
  }
  if (const auto* fusion = std::get_if<Fusion>(&query.target)) {
    for (const Query& part : fusion->queries) {
      check_limits(part, depth + 1, count);
    }
  }
  for (const Query& source : query.among) {
    check_limits(source, depth + 1, count);
  }
}

void check_threshold(std::optional<float> threshold) {
  if (threshold && std::isnan(*threshold)) {
    refuse("threshold is NaN, but it must be a number");
  }
}

/// Makes a query's own filters hold too.
void add_filters(Selection& selection, const Strings& own) {
  if (own.empty()) {
    return;
  }
  Strings joined(own.size() > 1 || selection.where.size() > 1 ? selection.queries.size() : 1);
  for (std::size_t i = 0; i < joined.size(); ++i) {
    joined[i] = both_filters(filter_at(selection.where, i),
                             filter_at(own, own.size() > 1 ? selection.queries[i] : 0));
  }
  selection.where = std::move(joined);
}

void apply_threshold(std::vector<Ranked>& lists, std::optional<float> threshold,
                     bool has_distances) {
  const auto fails = [&](const ScoredRow& found) {
    return has_distances ? found.score > threshold : found.score < threshold;
  };
  for (Ranked& list : lists) {
    if (threshold && std::erase_if(list.rows, fails) > 0) {
      list.is_complete = true;
    }
  }
}

/// Appends the rows of a deeper search that `list` lacks. Fused scores depend on the depth, so
/// those are lowered where they would rise along the list.
void append_new_rows(Ranked& list, const Ranked& deeper, bool is_fused) {
  std::unordered_set<std::uint32_t> known;
  for (const ScoredRow& found : list.rows) {
    known.insert(found.row);
  }
  for (ScoredRow found : deeper.rows) {
    if (!known.contains(found.row)) {
      if (is_fused && !list.rows.empty()) {
        found.score = std::min(found.score, list.rows.back().score);
      }
      list.rows.push_back(found);
    }
  }
  list.is_complete = deeper.is_complete;
}

}  // namespace

std::vector<Ranked> lists_of(const Ranking& ranking) {
  std::vector<Ranked> lists(ranking.plan_numbers.size());
  const std::int64_t* offsets = ranking.offsets.data();
  for (std::size_t i = 0; i < lists.size(); ++i) {
    lists[i].rows.reserve(offsets[i + 1] - offsets[i]);
    for (std::int64_t hit = offsets[i]; hit < offsets[i + 1]; ++hit) {
      lists[i].rows.push_back(
          {static_cast<std::uint32_t>(ranking.rows.data()[hit]), ranking.scores.data()[hit]});
    }
  }
  return lists;
}

// All of a filter's entries must hold, also those that repeat a key. So the two are joined without
// an "$and", which could take them past the limit on nesting.
std::string both_filters(std::string_view one, std::string_view other) {
  if (one == "{}" || other == "{}") {
    return std::string(one == "{}" ? other : one);
  }
  JsonParser parser;
  std::string joined;
  for (const std::string_view filter : {one, other}) {
    if (parser.check(filter, "the filter").size() > 0) {
      const std::size_t first = filter.find('{') + 1;
      joined += joined.empty() ? '{' : ',';
      joined += filter.substr(first, filter.rfind('}') - first);
    }
  }
  return joined.empty() ? "{}" : joined + '}';
}

Ranker::Ranker(const State& state, const Query& query, const QueryOptions& options,
               Cancellation& cancellation)
    : state_(state), query_(query), options_(options), cancellation_(cancellation) {
  std::size_t count = 0;
  check_limits(query, 1, count);
  check(query);
  check_count(options.where.size(), size(), "where");
  check_threshold(options.threshold);
  if (const auto* fusion = std::get_if<Fusion>(&query.target)) {
    check_fusion(*fusion, options.threshold);
  }
  // `method` is for the dense fields, if there are any.
  const auto is_dense = [](const auto& entry) { return entry.second.dense() != nullptr; };
  if (std::ranges::any_of(searches_, is_dense)) {
    for (auto& [part, search] : searches_) {
      search.options.method = search.dense() != nullptr ? search.options.method : std::nullopt;
    }
  }
  steps_taken_.resize(size());
  status_.resize(size(), kOk);
}

void Ranker::check(const Query& query) {
  if (const auto* fusion = std::get_if<Fusion>(&query.target)) {
    check_fusion(*fusion, query.threshold);
    if (query.field || query.ef || query.recall || query.exact) {
      refuse("a fusion has no field, ef, recall or exact; set them in its queries");
    }
    for (const Query& part : fusion->queries) {
      check(part);
    }
  } else {
    add_search(query);
  }
  for (const Query& source : query.among) {
    check(source);
  }
  if (query.k == std::size_t{0}) {
    refuse("a query's k is 0, but it must be at least 1");
  }
  check_threshold(query.threshold);
  check_count(query.where.size(), size(), "a query's where");
}

void Ranker::add_search(const Query& query) {
  FieldSearch search = FieldSearch::of(state_, query, options_);
  if (size_.value_or(search.size()) != search.size()) {
    refuse("the queries of a search must have batches of one size, but one has ", size(),
           ", and that of the field \"", search.field->name, "\" has ", search.size());
  }
  size_ = search.size();
  SearchOptions& options = search.options;
  options.threshold.reset();
  if (query.ef || query.recall || query.exact) {
    options.ef = query.ef;
    options.recall = query.recall;
    options.exact = query.exact;
    options.method.reset();
  }
  searches_.emplace(&query, std::move(search));
}

const FieldSet::Entry* Ranker::scored_field() const {
  const auto found = searches_.find(&query_);
  return found != searches_.end() ? found->second.field : nullptr;
}

bool Ranker::gives_distances(const Query& query) const {
  const auto found = searches_.find(&query);
  const VectorField* field = found != searches_.end() ? found->second.field->vectors() : nullptr;
  return field != nullptr && compute::is_distance(field->store().corpus().metric());
}

/// Whether the results at one depth always start with those at a lesser one.
bool Ranker::is_exhaustive() const {
  if (has_inner_queries()) {
    return false;
  }
  const FieldSearch& search = searches_.at(&query_);
  const DenseField* dense = search.dense();
  return dense == nullptr || search.options.exact ||
         (!dense->store().corpus().hnsw() && !dense->store().corpus().quantized());
}

Selection Ranker::everything() const {
  Selection all{.queries = QueryNumbers(size()), .where = options_.where};
  std::iota(all.queries.begin(), all.queries.end(), 0);
  return all;
}

// A walk or a fusion may order its rows anew when it goes deeper. So the search is repeated at
// depths that double, each of which only adds the rows that are new.
std::vector<Ranked> Ranker::first(std::size_t count, std::size_t page_size) {
  std::size_t depth = has_inner_queries() ? std::max(page_size, kDefaultCandidates) : page_size;
  std::vector<Ranked> lists = run(everything(), is_exhaustive() ? count : depth);
  while (depth < state_.records.size()) {
    Selection unfinished;
    for (std::size_t query = 0; query < size(); ++query) {
      if (!lists[query].is_complete && lists[query].rows.size() < count) {
        unfinished.queries.push_back(query);
        unfinished.where.emplace_back(filter_at(options_.where, query));
      }
    }
    if (unfinished.queries.empty()) {
      break;
    }
    depth *= 2;
    const std::vector<Ranked> deeper = run(unfinished, depth);
    for (std::size_t i = 0; i < deeper.size(); ++i) {
      append_new_rows(lists[unfinished.queries[i]], deeper[i], scored_field() == nullptr);
    }
  }
  return lists;
}

std::vector<Ranked> Ranker::run(const Selection& selection, std::size_t depth) {
  std::vector<Ranked> lists = run(query_, selection, depth);
  apply_threshold(lists, options_.threshold, has_distances());
  for (std::size_t i = 0; i < lists.size(); ++i) {
    if (status_[selection.queries[i]] != kOk) {
      lists[i] = {.is_complete = true};
    }
  }
  return lists;
}

std::vector<Ranked> Ranker::run(const Query& query, const Selection& given, std::size_t depth) {
  Selection selection = given;
  add_filters(selection, query.where);
  const std::size_t inner_depth = query.k ? std::max(*query.k, kDefaultCandidates) : depth;
  const std::vector<bool> has_all_candidates = choose_candidates(query, selection, inner_depth);

  const auto* fusion = std::get_if<Fusion>(&query.target);
  const std::size_t k = query.k.value_or(query.among.empty() ? depth : kMaxRows);
  std::vector<Ranked> lists = fusion != nullptr ? run_fusion(*fusion, selection, inner_depth)
                                                : run_field(query, selection, k);
  for (std::size_t i = 0; i < lists.size(); ++i) {
    Ranked& list = lists[i];
    if (query.k) {
      list.rows.resize(std::min(list.rows.size(), k));
    }
    if (!query.among.empty()) {
      list.is_complete = has_all_candidates[i] && (fusion == nullptr || list.is_complete);
    }
    list.is_complete = list.is_complete || query.k || list.rows.size() < depth;
  }
  apply_threshold(lists, query.threshold, gives_distances(query));
  return lists;
}

/// As `run`, but a query without a `k` gives at most `depth` records.
std::vector<Ranked> Ranker::run_inner(const Query& query, const Selection& selection,
                                      std::size_t depth) {
  std::vector<Ranked> lists = run(query, selection, depth);
  for (Ranked& list : lists) {
    if (!query.k && list.rows.size() > depth) {
      list.rows.resize(depth);
      list.is_complete = false;
    }
  }
  return lists;
}

/// Narrows the selection to what the query's `among` finds. Returns, for each selected query,
/// whether a deeper search would find no more.
std::vector<bool> Ranker::choose_candidates(const Query& query, Selection& selection,
                                            std::size_t depth) {
  if (query.among.empty()) {
    return {};
  }
  std::vector<RowList> candidates(selection.queries.size());
  std::vector<bool> are_complete(candidates.size(), true);
  for (const Query& source : query.among) {
    const std::vector<Ranked> lists = run_inner(source, selection, depth);
    for (std::size_t i = 0; i < lists.size(); ++i) {
      are_complete[i] = are_complete[i] && lists[i].is_complete;
      for (const ScoredRow& found : lists[i].rows) {
        candidates[i].push_back(found.row);
      }
    }
  }
  for (RowList& rows : candidates) {
    std::ranges::sort(rows);
    rows.erase(std::ranges::unique(rows).begin(), rows.end());
  }
  selection.among = std::move(candidates);
  selection.where.clear();  // The candidates have passed it.
  return are_complete;
}

std::vector<Ranked> Ranker::run_fusion(const Fusion& fusion, const Selection& selection,
                                       std::size_t depth) {
  constexpr std::size_t kQueriesPerTask = 16;
  std::vector<std::vector<Ranked>> results;
  std::vector<FusedPart> blank_parts;
  for (const Query& part : fusion.queries) {
    results.push_back(run_inner(part, selection, depth));
    blank_parts.push_back({.has_distances = gives_distances(part),
                           .weight = weight_of(fusion, blank_parts.size()),
                           .constant = fusion.constant});
  }
  std::vector<Ranked> lists(selection.queries.size(), {.is_complete = true});
  for_each_range(lists.size(), kQueriesPerTask, cancellation_, [&](const TaskRange& range) {
    std::vector<FusedPart> parts = blank_parts;
    for (std::size_t i = range.first; i < range.end; ++i) {
      for (std::size_t part = 0; part < parts.size(); ++part) {
        parts[part].rows = results[part][i].rows;
        lists[i].is_complete = lists[i].is_complete && results[part][i].is_complete;
      }
      lists[i].rows = fuse(fusion.method, parts);
    }
  });
  return lists;
}

std::vector<Ranked> Ranker::run_field(const Query& query, const Selection& selection,
                                      std::size_t k) {
  FieldSearch search = searches_.at(&query);
  search.chosen = &selection.queries;
  search.where = selection.where;
  search.among = selection.among;
  const Ranking found = rank_rows(state_, search, k, cancellation_);
  for (const std::size_t number : found.bad_queries) {
    status_[number] = kBadQuery;
  }

  std::vector<std::size_t> steps;
  steps.reserve(found.plans.size());
  for (const Plan& plan : found.plans) {
    steps.push_back(step_number(search.field, plan));
  }
  for (std::size_t i = 0; i < selection.queries.size(); ++i) {
    steps_taken_[selection.queries[i]].insert(steps[found.plan_numbers[i]]);
  }
  return lists_of(found);
}

std::size_t Ranker::step_number(const FieldSet::Entry* field, const Plan& plan) {
  const auto known = std::ranges::find_if(steps_, [&](const Step& step) {
    return step.field == field && step.plan.device == plan.device &&
           step.plan.method == plan.method && step.plan.exact == plan.exact &&
           step.plan.reason == plan.reason;
  });
  const auto number = static_cast<std::size_t>(known - steps_.begin());
  if (known == steps_.end()) {
    steps_.push_back({field, plan});
  }
  return number;
}

Plan Ranker::plan_of(const std::set<std::size_t>& steps) const {
  if (steps.size() == 1) {
    return steps_[*steps.begin()].plan;
  }
  Plan whole{.method = Method::kScore};
  std::set<std::string_view> devices;
  for (const std::size_t number : steps) {
    const auto& [field, plan] = steps_[number];
    if (devices.insert(plan.device).second) {
      whole.device += (whole.device.empty() ? "" : ",") + plan.device;
    }
    if (whole.method != Method::kWalk && plan.method != Method::kScore) {
      whole.method = plan.method;
    }
    whole.exact = whole.exact && plan.exact;
    whole.reason += whole.reason.empty() ? "field \"" : "; field \"";
    whole.reason.append(field->name).append("\": ").append(to_string(plan.method));
    whole.reason.append(" (").append(plan.reason).append(")");
  }
  return whole;
}

Plan Ranker::overall_plan() const {
  std::set<std::size_t> steps;
  while (steps.size() < steps_.size()) {
    steps.insert(steps.size());
  }
  return plan_of(steps);
}

void Ranker::describe(Ranking& ranking) const {
  std::map<std::set<std::size_t>, std::uint32_t> numbers;
  for (const std::set<std::size_t>& steps : steps_taken_) {
    const auto [place, is_new] =
        numbers.try_emplace(steps, static_cast<std::uint32_t>(numbers.size()));
    if (is_new) {
      ranking.plans.push_back(plan_of(steps));
    }
    ranking.plan_numbers.push_back(place->second);
  }
}

}  // namespace nearfield::collection
