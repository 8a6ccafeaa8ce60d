#include "server/qdrant/query/runner.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "collection/search/ranker.h"

namespace nearfield::server::qdrant {

using collection::Ranked;
using collection::RowList;
using collection::ScoredRow;

std::size_t StageRun::results_needed() const {
  const auto* nearest = std::get_if<Nearest>(&stage->query);
  return nearest != nullptr && nearest->mmr ? nearest->mmr->candidates : limit;
}

SearchRunner::SearchRunner(const SearchedCollection& searched, CallOptions call)
    : snapshot_(searched.snapshot.value()),
      schema_(*searched.schema),
      state_(collection::state_of(snapshot_)),
      call_(std::move(call)),
      cancellation_(call_.timeout, call_.interrupt) {}

std::vector<Ranked> SearchRunner::run(std::vector<StageRun> runs) {
  using Settings =
      std::tuple<const VectorSchema*, std::size_t, std::optional<std::size_t>, bool, bool>;
  std::map<Settings, std::vector<std::size_t>> batches;
  std::vector<Ranked> lists(runs.size());
  for (std::size_t i = 0; i < runs.size(); ++i) {
    cancellation_.check();
    StageRun& run = runs[i];
    const Stage& stage = *run.stage;
    run.where = collection::both_filters(run.where, stage.where);
    run.excluded.insert(run.excluded.end(), stage.excluded.begin(), stage.excluded.end());
    const std::vector<Ranked> prefetched = run_prefetches(run);
    lists[i].is_complete = std::ranges::all_of(prefetched, &Ranked::is_complete);
    const auto* nearest = std::get_if<Nearest>(&stage.query);
    if (nearest == nullptr || !is_searchable(nearest->vector, *stage.vector)) {
      lists[i].rows = rank(run, prefetched);
    } else if (const std::size_t k = run.results_needed(); k > 0) {
      batches[{stage.vector, k, stage.ef, stage.exact, run.among.has_value()}].push_back(i);
    }
  }
  for (const auto& [settings, chosen] : batches) {
    search_together(runs, chosen, lists);
  }

  for (std::size_t i = 0; i < runs.size(); ++i) {
    const Stage& stage = *runs[i].stage;
    std::vector<ScoredRow>& rows = lists[i].rows;
    rows.erase(std::ranges::find_if(rows, [&](ScoredRow one) { return !stage.accepts(one.score); }),
               rows.end());
    lists[i].is_complete =
        lists[i].is_complete && rows.size() < std::min(runs[i].limit, runs[i].results_needed());
    if (const auto* nearest = std::get_if<Nearest>(&stage.query);
        nearest != nullptr && nearest->mmr) {
      rows = diversify(runs[i], std::move(rows));
    }
  }
  return lists;
}

/// Also narrows `outer` to the rows that its prefetches find.
std::vector<Ranked> SearchRunner::run_prefetches(StageRun& outer) {
  if (outer.stage->prefetches.empty()) {
    return {};
  }
  std::vector<StageRun> runs(outer.stage->prefetches.size(), outer);
  for (std::size_t i = 0; i < runs.size(); ++i) {
    runs[i].stage = &outer.stage->prefetches[i];
    runs[i].limit = runs[i].stage->limit * outer.prefetch_factor;
  }
  std::vector<Ranked> lists = run(std::move(runs));
  RowList& rows = outer.among.emplace();
  for (const Ranked& list : lists) {
    std::ranges::transform(list.rows, std::back_inserter(rows), &ScoredRow::row);
  }
  std::ranges::sort(rows);
  rows.erase(std::ranges::unique(rows).begin(), rows.end());
  outer.where = "{}";  // The rows have passed both.
  outer.excluded.clear();
  return lists;
}

void SearchRunner::search_together(std::span<const StageRun> runs,
                                   std::span<const std::size_t> chosen, std::span<Ranked> lists) {
  const StageRun& first = runs[chosen.front()];
  const Stage& stage = *first.stage;
  QueryBatch batch(*stage.vector);
  Strings where;
  std::vector<Strings> excluded;
  std::vector<RowList> among;
  for (const std::size_t i : chosen) {
    batch.add(std::get<Nearest>(runs[i].stage->query).vector);
    where.push_back(runs[i].where);
    excluded.push_back(runs[i].excluded);
    if (runs[i].among) {
      among.push_back(*runs[i].among);
    }
  }
  const collection::FieldSearch search{
      .field = &collection::field_of(state_.fields, {.field = stage.vector->field}),
      .queries = batch.view(),
      .exclude = excluded,
      .where = where,
      .among = among,
      .options = {.ef = stage.ef, .exact = stage.exact, .interrupt = call_.interrupt}};
  std::vector<Ranked> found =
      lists_of(rank_rows(state_, search, first.results_needed(), cancellation_));
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    lists[chosen[i]].rows = std::move(found[i].rows);
  }
}

void SearchRunner::write_points(JsonWriter& json, const Stage& stage,
                                std::span<const ScoredRow> rows, const PointWriter& writer) {
  constexpr std::size_t kPointsAtOnce = 256;
  constexpr std::size_t kMaxResponseMib = 512;
  json.begin_list();
  for (std::size_t first = 0; first < rows.size(); first += kPointsAtOnce) {
    cancellation_.check();
    const std::span some = rows.subspan(first, std::min(kPointsAtOnce, rows.size() - first));
    RowList numbers(some.size());
    std::ranges::transform(some, numbers.begin(), &ScoredRow::row);
    const std::vector<Record> records = state_.read(numbers, writer.needs_vectors());
    for (std::size_t i = 0; i < some.size(); ++i) {
      writer.write_members(json.begin_object(), records[i]);
      json.key("version").whole(0).key("score").number(some[i].score);
      if (std::holds_alternative<OrderBy>(stage.query)) {
        json.key("order_value").raw(order_values_.at(&stage).at(some[i].row));
      }
      if (json.end_object().size() > kMaxResponseMib << 20) {
        refuse("the response would have more than the limit of ", kMaxResponseMib,
               " MiB; ask for fewer points at a time, or for less of their payloads and vectors");
      }
    }
  }
  json.end_list();
}

}  // namespace nearfield::server::qdrant
