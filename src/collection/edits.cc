#include "collection/edits.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "collection/metadata.h"
#include "index/access.h"
#include "index/checks.h"
#include "index/corpus_state.h"
#include "index/stored.h"
#include "index/training.h"

namespace nearfield::collection {
namespace {

using Rows = std::vector<std::uint32_t>;

/// For a deletion, {} is more likely a mistake than a wish.
Bits doomed_by(const Edit& edit, const std::string& where, const char* name) {
  const Filter filter(where);
  if (filter.is_empty()) {
    refuse(name, " is empty, and so matches every record; to delete them all, call clear()");
  }
  return edit.old.matching(filter, edit.cancellation);
}

/// Rows may repeat. Returns how many there were.
std::size_t remove_rows(Edit& edit, Rows rows) {
  std::ranges::sort(rows);
  rows.erase(std::ranges::unique(rows).begin(), rows.end());
  for (const std::uint32_t row : rows) {
    edit.next.ledger.remove(row);
  }
  return rows.size();
}

/// The rows that these ids replace, if they get the next rows: old ones, and earlier ones of
/// theirs.
Rows replaced_by(const Strings& ids, const Ledger& ledger, Existing existing) {
  Texts batch;
  for (const std::string& id : ids) {
    batch.push_back(id);
  }
  IdIndex within(ids.size());
  within.add(batch, 0);

  Rows rows;
  for (std::uint32_t i = 0; i < ids.size(); ++i) {
    ledger.prefetch(ids[std::min<std::size_t>(i + 8, ids.size() - 1)]);
    const bool repeats = within.previous(i) != kNoRow;
    const std::uint32_t row = repeats ? ledger.rows() + within.previous(i) : ledger.find(ids[i]);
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

/// Whether to compact before a write that adds and replaces so many rows. Dead ones would else make
/// a corpus without originals train the codebook that it keeps for good. A few do no harm, and near
/// the line would have every write compact.
bool should_compact_first(const Contents& contents, std::size_t added, std::size_t replaced) {
  const Corpus& corpus = contents.corpus;
  return replaced > contents.ledger.live_rows() / 4 &&
         corpus.quantized().value_or(Quantized{}).originals == Originals::kNone &&
         detail::Access::state(corpus).originals() != nullptr &&
         index::is_enough_to_train(corpus.size() + added);
}

/// Compacts away the old rows among `replaced`, and returns the others as they are numbered then.
Rows compact_without(Edit& edit, Rows replaced) {
  const std::uint32_t old_rows = edit.next.ledger.rows();
  const auto later = std::ranges::partition(replaced, [&](auto row) { return row < old_rows; });
  remove_rows(edit, Rows(replaced.begin(), later.begin()));
  edit.next = edit.next.compacted(edit.progress, edit.cancellation);
  Rows others(later.begin(), later.end());
  for (std::uint32_t& row : others) {
    row -= old_rows - edit.next.ledger.rows();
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
  Rows replaced = replaced_by(ids, edit.old.ledger(), existing);
  if (replace_where) {
    const Rows matches = list_rows(doomed_by(edit, *replace_where, "replace_where"));
    replaced.insert(replaced.end(), matches.begin(), matches.end());
  }

  Contents& next = edit.next;
  if (!ids.empty()) {
    if (!std::exchange(next.has_dim, true)) {
      next.corpus = index::empty_like(next.corpus, vectors.cols);
    }
    index::check_vectors(vectors, next.corpus.dim(), "row", 0, "collection");
    if (should_compact_first(next, ids.size(), replaced.size())) {
      replaced = compact_without(edit, std::move(replaced));
    }
    next.corpus = index::append_rows(next.corpus, vectors, edit.progress, edit.cancellation);
  }
  for (std::size_t i = 0; i < ids.size(); ++i) {
    next.ledger.add(ids[i], metadata.empty() ? "{}" : std::string_view(metadata[i]));
  }
  remove_rows(edit, std::move(replaced));
}

// A row never changes, so an updated record gets a new one with a copy of its vector.
void update_records(Edit& edit, const Strings& ids, const Strings& metadata,
                    const Strings& remove_keys) {
  check_metadata(metadata, ids.size());
  const Ledger& ledger = edit.old.ledger();
  Merger merger(remove_keys);
  std::map<std::uint32_t, std::string> merged;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    edit.cancellation.check();
    const std::uint32_t row = ledger.find(ids[i]);
    if (row == kNoRow) {
      refuse_row("row", i, "has the id \"", ids[i], "\", which no record has");
    }
    std::string& text = merged.try_emplace(row, ledger.metadata()[row]).first->second;
    text = merger.merge(text, metadata.empty() ? "{}" : std::string_view(metadata[i]), i);
  }

  Rows rows;
  for (const auto& [row, text] : merged) {
    if (text != ledger.metadata()[row]) {
      rows.push_back(row);
    }
  }
  if (rows.empty()) {
    return;
  }
  Contents& next = edit.next;
  remove_rows(edit, rows);
  if (should_compact_first(edit.old.contents(), rows.size(), rows.size())) {
    next = next.compacted(edit.progress, edit.cancellation);
  }
  next.corpus =
      index::append_copies(next.corpus, edit.old.corpus(), rows, edit.progress, edit.cancellation);
  for (const std::uint32_t row : rows) {
    next.ledger.add(ledger.id(row), merged.at(row));
  }
}

std::size_t remove_records(Edit& edit, const RemoveOptions& options) {
  if (!options.ids && !options.where) {
    refuse("delete needs ids or a filter; to delete every record, call clear()");
  }
  const Bits matches = options.where ? doomed_by(edit, *options.where, "where") : Bits();
  if (!options.ids) {
    return remove_rows(edit, list_rows(matches));
  }
  Rows rows;
  for (const std::string& id : *options.ids) {
    const std::uint32_t row = edit.old.ledger().find(id);
    if (row != kNoRow && (!options.where || holds(matches, row))) {
      rows.push_back(row);
    }
  }
  return remove_rows(edit, std::move(rows));
}

}  // namespace nearfield::collection
