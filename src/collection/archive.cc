#include "collection/archive.h"

#include <vector>

#include "base/errors.h"
#include "index/persistence.h"

namespace nearfield::collection {

void save_changes(store::Tables& tables, const Contents& contents, const Progress& progress,
                  Cancellation& cancellation) {
  const Ledger& ledger = contents.ledger;
  tables.set_settings(contents.settings());
  const auto texts = [&](std::uint32_t row) {
    return store::RowTexts{ledger.id(row), ledger.metadata()[row]};
  };
  index::save_rows(tables, contents.corpus, texts, progress, cancellation);
  tables.add_deletions(ledger.deletions().subspan(tables.header().deletions));
}

void save_all(store::Tables& tables, const Contents& contents, const Progress& progress,
              Cancellation& cancellation) {
  save_changes(tables, contents, progress, cancellation);
  index::save_graph(tables, contents.corpus, cancellation);
}

std::uint32_t load_changes(const store::Tables& tables, Contents& contents,
                           const Progress& progress, Cancellation& cancellation) {
  Ledger& ledger = contents.ledger;
  const std::vector<std::uint32_t> deletions =
      tables.read_deletions(static_cast<std::uint32_t>(ledger.deletions().size()));
  std::vector<bool> is_deleted(deletions.empty() ? 0 : tables.header().rows);
  for (const std::uint32_t row : deletions) {
    if (is_deleted[row] || (row < ledger.rows() && !ledger.is_live(row))) {
      tables.fail_as_damaged(concat("row ", row, " is deleted twice"));
    }
    is_deleted[row] = true;
    ledger.remove(row);
  }
  const auto take = [&](store::RowTexts texts) { ledger.add(texts.id, texts.metadata); };
  const index::LoadedRows loaded =
      index::load_rows(tables, contents.corpus, take, progress, cancellation);
  contents.corpus = loaded.corpus;
  return loaded.saved_graph_rows;
}

}  // namespace nearfield::collection
