#include "collection/engine/state_file.h"

#include <algorithm>
#include <vector>

#include "base/errors.h"
#include "collection/records/metadata.h"

namespace nearfield::collection {
namespace {

/// Applies the checks of a write. A checksum shows only that nothing has changed since it was
/// taken.
void verify_texts(const store::Tables& tables, const RecordStore& records,
                  Cancellation& cancellation) {
  constexpr std::size_t kRowsAtOnce = 4096;
  for (std::size_t first = 0; first < records.rows(); first += kRowsAtOnce) {
    cancellation.check();
    const std::size_t end = std::min<std::size_t>(first + kRowsAtOnce, records.rows());
    Strings ids;
    Strings metadata;
    for (auto row = static_cast<std::uint32_t>(first); row < end; ++row) {
      ids.emplace_back(records.id(row));
      metadata.emplace_back(records.metadata()[row]);
    }
    try {
      check_ids(ids);
      check_metadata(metadata, ids.size());
    } catch (const Error& error) {
      tables.fail_as_damaged(concat("counting from row ", first, ", ", error.what()));
    }
  }
}

void verify_distinct_ids(const store::Tables& tables, const RecordStore& records) {
  for (std::uint32_t row = 0; row < records.rows(); ++row) {
    if (records.is_live(row) && records.find(records.id(row)) != row) {
      tables.fail_as_damaged(concat("a later row has the id of row ", row));
    }
  }
}

}  // namespace

void save_changes(store::Tables& tables, const State& state, const Progress& progress,
                  Cancellation& cancellation) {
  const RecordStore& records = state.records;
  const auto texts = [&](std::uint32_t row) {
    return store::RowTexts{records.id(row), records.metadata()[row]};
  };
  state.vectors.save_rows(tables, texts, progress, cancellation);
  tables.add_deletions(records.tombstones().subspan(tables.header().deletions));
}

std::uint32_t load_changes(const store::Tables& tables, State& state, const Progress& progress,
                           Cancellation& cancellation) {
  RecordStore& records = state.records;
  const std::vector<std::uint32_t> tombstones =
      tables.read_deletions(static_cast<std::uint32_t>(records.tombstones().size()));
  std::vector<bool> is_deleted(tombstones.empty() ? 0 : tables.header().rows);
  for (const std::uint32_t row : tombstones) {
    if (is_deleted[row] || (row < records.rows() && !records.is_live(row))) {
      tables.fail_as_damaged(concat("row ", row, " is deleted twice"));
    }
    is_deleted[row] = true;
    records.remove(row);
  }
  const auto take = [&](store::RowTexts texts) { records.add(texts.id, texts.metadata); };
  return state.vectors.load_rows(tables, take, progress, cancellation);
}

std::size_t verify(const store::Tables& tables, const Progress& progress,
                   Cancellation& cancellation) {
  tables.check_structure();
  const bool has_damaged_graph = index::VectorStore::has_damaged_graph(tables, cancellation);

  store::Settings flat = tables.header().settings;
  flat.hnsw = std::nullopt;
  State state(index::VectorStore(flat, runtime::choose_devices("cpu")));
  load_changes(tables, state, progress, cancellation);
  state.records.reserve();
  state.records.publish();
  verify_texts(tables, state.records, cancellation);
  verify_distinct_ids(tables, state.records);

  if (has_damaged_graph) {
    tables.fail_as_damaged("its records are whole, but its graph is not; compact() rebuilds it");
  }
  return state.records.size();
}

}  // namespace nearfield::collection
