#include "collection/state/edits.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "collection/records/metadata.h"

namespace nearfield::collection {
namespace {

using Rows = std::vector<std::uint32_t>;

/// The rows that a filter deletes. Refuses {}, which is more likely a mistake than meant.
Bitmap rows_to_delete(const Edit& edit, const std::string& where, const char* name) {
  const Filter filter(where);
  if (filter.is_empty()) {
    refuse(name, " is empty, and so matches every record; to delete them all, call clear()");
  }
  return edit.old.matching(filter, edit.cancellation);
}

/// Rows may repeat. Returns how many distinct ones there were.
std::size_t remove_rows(Edit& edit, Rows rows) {
  std::ranges::sort(rows);
  rows.erase(std::ranges::unique(rows).begin(), rows.end());
  for (const std::uint32_t row : rows) {
    edit.next.records.remove(row);
  }
  return rows.size();
}

/// The rows that a batch with these ids replaces: existing ones, and earlier ones of the batch
/// itself.
Rows replaced_by(const Strings& ids, const RecordStore& records, Existing existing) {
  StringLog batch;
  for (const std::string& id : ids) {
    batch.push_back(id);
  }
  IdIndex within(ids.size());
  within.add(batch, 0);

  Rows rows;
  for (std::uint32_t i = 0; i < ids.size(); ++i) {
    records.prefetch(ids[std::min<std::size_t>(i + 8, ids.size() - 1)]);
    const bool repeats = within.previous(i) != kNoRow;
    const std::uint32_t row = repeats ? records.rows() + within.previous(i) : records.find(ids[i]);
    if (row == kNoRow) {
      continue;
    }
    if (existing == Existing::kRefuse) {
      refuse_row("row", i, "has the id \"", ids[i], "\", which ",
                 repeats ? "an earlier row has too" : "exists; to replace its record, use upsert");
    }
    rows.push_back(row);
  }
  return rows;
}

/// Whether to compact before a write that adds and replaces so many rows. Otherwise deleted rows
/// could make a corpus drop its originals early, and keep for good a codebook that was trained on
/// them. A few do no harm, and compacting for them would make every write near that size compact.
bool should_compact_first(const State& state, std::size_t added, std::size_t replaced) {
  return replaced > state.records.size() / 4 && state.vectors.would_drop_originals(added);
}

/// Compacts away the old rows among `replaced`, and returns the others as they are numbered then.
Rows compact_without(Edit& edit, Rows replaced) {
  const std::uint32_t old_rows = edit.next.records.rows();
  const auto later = std::ranges::partition(replaced, [&](auto row) { return row < old_rows; });
  remove_rows(edit, Rows(replaced.begin(), later.begin()));
  edit.next = edit.next.compacted(edit.progress, edit.cancellation);
  Rows others(later.begin(), later.end());
  for (std::uint32_t& row : others) {
    row -= old_rows - edit.next.records.rows();
  }
  return others;
}

}  // namespace

void put_records(Edit& edit, const Strings& ids, const MatrixView& vectors, const Strings& metadata,
                 Existing existing, const std::optional<std::string>& replace_where) {
  if (vectors.rows != ids.size()) {
    refuse("there are ", ids.size(), " ids, but ", vectors.rows, " vectors");
  }
  check_ids(ids);
  check_metadata(metadata, ids.size());
  Rows replaced = replaced_by(ids, edit.old.records, existing);
  if (replace_where) {
    const Rows matches = rows_to_delete(edit, *replace_where, "replace_where").list();
    replaced.insert(replaced.end(), matches.begin(), matches.end());
  }

  State& next = edit.next;
  if (!ids.empty()) {
    next.vectors.match_dim(vectors);
    if (should_compact_first(next, ids.size(), replaced.size())) {
      replaced = compact_without(edit, std::move(replaced));
    }
    next.vectors.append(vectors, edit.progress, edit.cancellation);
  }
  for (std::size_t i = 0; i < ids.size(); ++i) {
    next.records.add(ids[i], metadata.empty() ? "{}" : std::string_view(metadata[i]));
  }
  remove_rows(edit, std::move(replaced));
}

std::size_t update_records(Edit& edit, const Strings& ids, const Strings& metadata,
                           const UpdateOptions& options) {
  check_metadata(metadata, ids.size());
  const Bitmap matches =
      options.where ? edit.old.matching(Filter(*options.where), edit.cancellation) : Bitmap();
  const RecordStore& records = edit.old.records;
  MetadataPatcher patcher(options.remove_keys);
  std::map<std::uint32_t, std::string> merged;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    edit.cancellation.check();
    const std::uint32_t row = records.find(ids[i]);
    if (row == kNoRow) {
      refuse_row("row", i, "has the id \"", ids[i], "\", which no record has");
    }
    if (!options.where || matches.contains(row)) {
      std::string& text = merged.try_emplace(row, records.metadata(row)).first->second;
      text = patcher.merge(text, metadata.empty() ? "{}" : std::string_view(metadata[i]), i);
    }
  }
  for (const auto& [row, text] : merged) {
    if (text != records.metadata(row)) {
      edit.next.records.update(row, text);
    }
  }
  return merged.size();
}

std::size_t update_matches(Edit& edit, std::string_view where, std::string_view metadata,
                           const UpdateOptions& options) {
  metadata = metadata.empty() ? "{}" : metadata;
  check_metadata({std::string(metadata)}, 1);
  Bitmap matches = edit.old.matching(Filter(where), edit.cancellation);
  if (options.where) {
    matches.intersect(edit.old.matching(Filter(*options.where), edit.cancellation));
  }
  const RecordStore& records = edit.old.records;
  MetadataPatcher patcher(options.remove_keys);
  const Rows rows = matches.list();
  for (const std::uint32_t row : rows) {
    edit.cancellation.check();
    if (const std::string text = patcher.merge(records.metadata(row), metadata, 0);
        text != records.metadata(row)) {
      edit.next.records.update(row, text);
    }
  }
  return rows.size();
}

std::size_t remove_records(Edit& edit, const RemoveOptions& options) {
  if (!options.ids && !options.where) {
    refuse("delete needs ids or a filter; to delete every record, call clear()");
  }
  const Bitmap matches = options.where ? rows_to_delete(edit, *options.where, "where") : Bitmap();
  if (!options.ids) {
    return remove_rows(edit, matches.list());
  }
  Rows rows;
  for (const std::string& id : *options.ids) {
    const std::uint32_t row = edit.old.records.find(id);
    if (row != kNoRow && (!options.where || matches.contains(row))) {
      rows.push_back(row);
    }
  }
  return remove_rows(edit, std::move(rows));
}

}  // namespace nearfield::collection
