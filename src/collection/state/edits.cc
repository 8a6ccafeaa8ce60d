#include "collection/state/edits.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "base/parallel.h"
#include "collection/fields/texts.h"
#include "collection/records/metadata.h"
#include "collection/state/chosen_rows.h"
#include "collection/state/new_rows.h"

namespace nearfield::collection {
namespace {

using Rows = RowList;

/// Refuses new metadata that would leave a row with the model's vector of another text.
void check_embedded_text(const State& state, std::uint32_t row, std::string_view metadata) {
  if (!state.fields.unnamed().is_embedded(row) || state.fields.find("text") == nullptr) {
    return;
  }
  const Field field = state.fields.at("text").spec();
  const Strings both{std::string(state.records.metadata(row)), std::string(metadata)};
  if (const auto* text = std::get_if<Text>(&field)) {
    if (const std::vector texts = texts_under(text->key, both); texts.front() != texts.back()) {
      refuse("a model made the vector of \"", state.records.id(row),
             "\" from its text, so an update of that text must also set or remove the vector");
    }
  }
}

/// Brings the fields up to the records, which were `before` when they last caught up.
void catch_up_fields(Edit& edit, const RecordStore& before) {
  edit.next.fields.catch_up(before, edit.next.records, edit.task());
}

/// Ends a step of a write, which began with the records `before`. Rows may repeat. Returns how many
/// distinct ones there were.
std::size_t remove_rows(Edit& edit, const RecordStore& before, Rows rows) {
  std::ranges::sort(rows);
  rows.erase(std::ranges::unique(rows).begin(), rows.end());
  for (const std::uint32_t row : rows) {
    edit.next.records.remove(row);
  }
  catch_up_fields(edit, before);
  return rows.size();
}

/// The rows that a batch with these ids replaces: existing ones, and earlier ones of the batch
/// itself.
Rows replaced_by(const Strings& ids, const std::vector<bool>& is_skipped,
                 const RecordStore& records, Existing existing) {
  StringLog batch;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (!is_skipped[i]) {
      batch.push_back(ids[i]);
    }
  }
  IdIndex within(batch.size());
  within.add(batch, 0);

  Rows rows;
  for (std::uint32_t i = 0; i < batch.size(); ++i) {
    records.prefetch(batch[std::min<std::size_t>(i + 8, batch.size() - 1)]);
    const bool repeats = within.previous(i) != kNoRow;
    const std::uint32_t row =
        repeats ? records.rows() + within.previous(i) : records.find(batch[i]);
    if (row == kNoRow) {
      continue;
    }
    if (existing == Existing::kRefuse) {
      refuse_row("row", i, "has the id \"", batch[i], "\", which ",
                 repeats ? "an earlier row has too" : "exists; to replace its record, use upsert");
    }
    rows.push_back(row);
  }
  return rows;
}

/// Whether adding so many rows would make a field drop its originals. A write may then compact
/// first. Otherwise deleted rows could make that happen early, and the field would keep for good a
/// codebook that was trained on them.
bool would_drop_originals(const State& state, std::size_t added) {
  return state.fields.any_store(
      [&](const index::VectorStore& store) { return store.would_drop_originals(added); });
}

/// Compacts away the old rows among `replaced`, and returns the others as they are numbered then.
Rows compact_without(Edit& edit, Rows replaced) {
  const std::uint32_t old_rows = edit.next.records.rows();
  const auto later = std::ranges::partition(replaced, [&](auto row) { return row < old_rows; });
  remove_rows(edit, RecordStore(edit.next.records), Rows(replaced.begin(), later.begin()));
  edit.next = edit.next.compacted(edit.progress, edit.cancellation);
  Rows others(later.begin(), later.end());
  for (std::uint32_t& row : others) {
    row -= old_rows - edit.next.records.rows();
  }
  return others;
}

/// Moves records to new rows, with new values in some fields. `metadata` has the latest of each.
void rewrite_records(Edit& edit, const Rewrite& rewrite,
                     const std::map<std::uint32_t, std::string>& metadata) {
  Rows replaced = rewrite.old_rows();
  if (rewrite.would_drop_originals()) {
    replaced = compact_without(edit, std::move(replaced));
  }
  const RecordStore before = edit.next.records;
  index::check_row_count(std::size_t{before.rows()} + rewrite.old_rows().size());
  rewrite.append_to(edit.next.fields, before.rows(), edit.task());
  for (const std::uint32_t row : rewrite.old_rows()) {
    edit.next.records.add(edit.old.records.id(row), metadata.at(row));
  }
  remove_rows(edit, before, std::move(replaced));
}

}  // namespace

std::size_t put_records(Edit& edit, const Strings& ids, const Vectors& vectors,
                        const Strings& metadata, Existing existing, const UpsertOptions& options) {
  check_vectors(vectors, edit.old.fields, ids.size());
  check_ids(ids);
  check_metadata(metadata, ids.size());
  const std::vector<bool> is_skipped = skipped_by(edit, ids, options);
  const auto taken = static_cast<std::size_t>(std::ranges::count(is_skipped, false));
  Rows replaced = replaced_by(ids, is_skipped, edit.old.records, existing);
  if (options.replace_where) {
    const Rows others = others_matching(edit, ids, *options.replace_where);
    replaced.insert(replaced.end(), others.begin(), others.end());
  }

  State& next = edit.next;
  // A few deleted rows do no harm, and compacting for them would make every write near that size
  // compact.
  if (replaced.size() > next.records.size() / 4 && would_drop_originals(next, taken)) {
    replaced = compact_without(edit, std::move(replaced));
  }
  const RecordStore before = next.records;
  index::check_row_count(before.rows() + taken);
  Rows rows(ids.size(), kNoRow);
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (!is_skipped[i]) {
      rows[i] = next.records.rows();
      next.records.add(ids[i], metadata.empty() ? "{}" : std::string_view(metadata[i]));
    }
  }
  append_vectors(vectors, next.fields, rows, edit.task());
  remove_rows(edit, before, std::move(replaced));
  return taken;
}

std::size_t update_records(Edit& edit, const Strings& ids, const Strings& metadata,
                           const UpdateOptions& options) {
  check_metadata(metadata, ids.size());
  check_vectors(options.vectors, edit.old.fields, ids.size());
  const Rows matches = options.where ? chosen_rows(edit, &ids, options.where) : Rows();
  const RecordStore& records = edit.old.records;
  MetadataPatcher patcher(options.remove_keys);
  std::map<std::uint32_t, std::string> merged;
  Rows rows(ids.size(), kNoRow);
  for (std::size_t i = 0; i < ids.size(); ++i) {
    edit.cancellation.check();
    const std::uint32_t row = records.find(ids[i]);
    if (row == kNoRow) {
      refuse_row("row", i, "has the id \"", ids[i], "\", which no record has");
    }
    if (!options.where || std::ranges::binary_search(matches, row)) {
      const auto [entry, is_first] = merged.try_emplace(row, records.metadata(row));
      if (!is_first && !options.vectors.empty()) {
        refuse_row("row", i, "has the id \"", ids[i],
                   "\", which an earlier row has too; an update of vectors takes each id once");
      }
      std::string& text = entry->second;
      text = patcher.merge(text, metadata.empty() ? "{}" : std::string_view(metadata[i]), i);
      rows[i] = row;
    }
  }
  const Rewrite rewrite(options.vectors, edit.old.fields, rows);
  Rows moved = rewrite.old_rows();
  std::ranges::sort(moved);
  for (const auto& [row, text] : merged) {
    if (!options.vectors.contains("")) {
      check_embedded_text(edit.old, row, text);
    }
    if (text != records.metadata(row) && !std::ranges::binary_search(moved, row)) {
      edit.next.records.update(row, text);
    }
  }
  catch_up_fields(edit, records);
  if (!moved.empty()) {
    rewrite_records(edit, rewrite, merged);
  }
  return merged.size();
}

std::size_t update_matches(Edit& edit, std::string_view where, std::string_view metadata,
                           const UpdateOptions& options) {
  if (!options.vectors.empty()) {
    refuse("an update of vectors needs ids, to say which record gets which");
  }
  metadata = metadata.empty() ? "{}" : metadata;
  check_metadata({std::string(metadata)}, 1);
  Bitmap matches = edit.old.matching(Filter(where), edit.cancellation);
  if (options.where) {
    matches.intersect(edit.old.matching(Filter(*options.where), edit.cancellation));
  }
  const RecordStore& records = edit.old.records;
  const Rows rows = matches.list();
  // Each round patches some rows on all threads, and then appends the results.
  constexpr std::size_t kTaskRows = 512;
  const std::size_t tasks = std::min(ceil_div(rows.size(), kTaskRows), 8 * thread_count());
  for (std::size_t first = 0; first < rows.size(); first += tasks * kTaskRows) {
    const auto round =
        std::span(rows).subspan(first).first(std::min(tasks * kTaskRows, rows.size() - first));
    std::vector<StringLog> patched(ceil_div(round.size(), kTaskRows));
    parallel_for(patched.size(), thread_count(), edit.cancellation,
                 [&](std::size_t task, std::size_t /*worker*/) {
                   MetadataPatcher patcher(options.remove_keys);
                   StringLog texts;
                   for (const std::uint32_t row :
                        round.subspan(task * kTaskRows) | std::views::take(kTaskRows)) {
                     texts.push_back(patcher.merge(records.metadata(row), metadata, 0));
                   }
                   patched[task] = std::move(texts);
                 });
    for (std::size_t i = 0; i < round.size(); ++i) {
      if (const std::string_view text = patched[i / kTaskRows][i % kTaskRows];
          text != records.metadata(round[i])) {
        check_embedded_text(edit.old, round[i], text);
        edit.next.records.update(round[i], text);
      }
    }
  }
  catch_up_fields(edit, records);
  return rows.size();
}

std::size_t modify_records(Edit& edit, const ModifyOptions& options, const Modifier& modifier) {
  if (!options.ids && !options.where) {
    refuse("modify needs ids or a filter; to modify every record, pass the filter {}");
  }
  const RecordStore& records = edit.old.records;
  const Rows rows = chosen_rows(edit, options.ids ? &*options.ids : nullptr, options.where);
  JsonParser parser;
  for (const std::uint32_t row : rows) {
    edit.cancellation.check();
    if (const std::string text = modifier(records.id(row), records.metadata(row));
        text != records.metadata(row)) {
      check_new_metadata(parser, text, records.id(row));
      check_embedded_text(edit.old, row, text);
      edit.next.records.update(row, text);
    }
  }
  catch_up_fields(edit, records);
  return rows.size();
}

std::size_t remove_records(Edit& edit, const RemoveOptions& options) {
  if (!options.ids && !options.where) {
    refuse("delete needs ids or a filter; to delete every record, call clear()");
  }
  if (options.where) {
    refuse_if_empty(*options.where, "where");
  }
  return remove_rows(edit, edit.old.records,
                     chosen_rows(edit, options.ids ? &*options.ids : nullptr, options.where));
}

}  // namespace nearfield::collection
