#include "server/qdrant/points/id_index.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "collection/state/state.h"

namespace nearfield::server::qdrant {

IdIndex::Runs IdIndex::SortedRows::runs_for(const collection::State& state,
                                            Cancellation& cancellation) {
  const std::scoped_lock lock(mutex_);
  if (lineage_.lock() != state.lineage()) {
    lineage_ = state.lineage();
    rows_ = 0;
    runs_.clear();
  }
  Run run;
  for (std::uint32_t row = rows_; row < state.records.rows(); ++row) {
    if (row % 4096 == 0) {
      cancellation.check();
    }
    if (const std::string_view id = state.records.id(row); takes_(id)) {
      run.push_back({PointId::of_record(id), row});
    }
  }
  if (!run.empty()) {
    if (!std::ranges::is_sorted(run, {}, &Entry::id)) {
      std::ranges::sort(run, {}, &Entry::id);
    }
    Runs runs = runs_;
    for (; !runs.empty() && runs.back()->size() <= 2 * run.size(); runs.pop_back()) {
      Run merged(runs.back()->size() + run.size());
      std::ranges::merge(*runs.back(), run, merged.begin(), {}, &Entry::id, &Entry::id);
      run = std::move(merged);
    }
    runs.push_back(std::make_shared<const Run>(std::move(run)));
    runs_ = std::move(runs);
  }
  rows_ = std::max(rows_, state.records.rows());
  return runs_;
}

bool IdIndex::is_renamed(std::string_view record_id) {
  const std::optional<PointId> id = PointId::parse(record_id);
  const auto is_capital = [](char digit) { return digit >= 'A' && digit <= 'F'; };
  return !id ||
         (id->is_uuid && (record_id.size() != 36 || std::ranges::any_of(record_id, is_capital)));
}

Strings IdIndex::record_ids(std::span<const PointId> ids) {
  const Snapshot snapshot = collection_.last_known_snapshot();
  const collection::State& state = collection::state_of(snapshot);
  Cancellation never;
  const Runs runs = renamed_.runs_for(state, never);
  const auto record_id = [&](const PointId& id) {
    for (const auto& run : runs) {
      for (const Entry& entry : std::ranges::equal_range(*run, id, {}, &Entry::id)) {
        if (entry.row < state.records.rows() && state.records.is_live(entry.row)) {
          return std::string(state.records.id(entry.row));
        }
      }
    }
    return id.text();
  };
  Strings found(ids.size());
  std::ranges::transform(ids, found.begin(), record_id);
  return found;
}

std::vector<Record> IdIndex::page(const Snapshot& snapshot, const IdPageOptions& options) {
  const collection::State& state = collection::state_of(snapshot);
  Cancellation cancellation(options.call.timeout, options.call.interrupt);
  const auto allowed = state.allowed_by(options.where, cancellation);
  const std::uint32_t all_rows = state.records.rows();

  // Sorting a few matches is quicker than stepping over all the rows between them.
  Runs runs;
  if (allowed && allowed->count() * allowed->count() / all_rows <= options.limit) {
    Run matches;
    for (const std::uint32_t row : allowed->list()) {
      matches.push_back({PointId::of_record(state.records.id(row)), row});
    }
    std::ranges::sort(matches, {}, &Entry::id);
    runs.push_back(std::make_shared<const Run>(std::move(matches)));
  } else {
    runs = all_.runs_for(state, cancellation);
  }

  std::vector<std::span<const Entry>> rests;
  for (const auto& run : runs) {
    rests.emplace_back(std::ranges::lower_bound(*run, options.from, {}, &Entry::id), run->end());
  }
  std::vector<std::uint32_t> rows;
  std::optional<PointId> last;  // Two spellings of one UUID are one point.
  while (rows.size() < options.limit) {
    std::erase_if(rests, [](const auto& rest) { return rest.empty(); });
    if (rests.empty()) {
      break;
    }
    auto& least = *std::ranges::min_element(rests, {}, [](const auto& rest) { return rest[0].id; });
    const auto [id, row] = least.front();
    least = least.subspan(1);
    if (row < all_rows && (!allowed || allowed->contains(row)) && id != last) {
      rows.push_back(row);
      last = id;
    }
  }
  return state.read(rows, options.with_vectors);
}

}  // namespace nearfield::server::qdrant
