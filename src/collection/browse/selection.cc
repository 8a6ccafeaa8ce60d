#include "collection/browse/selection.h"

#include <span>

namespace nearfield::collection {

Bitmap rows_passing(const State& state, std::string_view where, Cancellation& cancellation) {
  const std::shared_ptr<const Bitmap> allowed = state.allowed_by(where, cancellation);
  return allowed ? *allowed : Bitmap(state.records.rows(), true);
}

std::vector<SelectedChunk> select_chunks(const State& state, const Subject& subject,
                                         const Bitmap& rows, Cancellation& cancellation) {
  std::vector<SelectedChunk> chunks;
  const auto add_chunks = [&](const MetadataLog& log, const Bitmap& positions) {
    const auto column = state.columns_of(log).column(subject, log, cancellation);
    std::uint32_t first = 0;
    for (const auto& chunk : *column) {
      chunks.push_back({chunk, positions.select({first, chunk->rows()}), log, first});
      first += chunk->rows();
    }
  };

  const std::span updated = state.records.updated_rows();
  Bitmap never_updated = rows;
  never_updated.erase(updated);
  add_chunks({state.records}, never_updated);

  const MetadataLog updates{state.records, /*is_of_updates=*/true};
  RowList latest;
  for (std::uint32_t update = 0; update < updated.size(); ++update) {
    if (rows.contains(updated[update]) && state.records.last_update(updated[update]) == update) {
      latest.push_back(update);
    }
  }
  Bitmap positions(updates.size(), false);
  positions.insert(latest);
  add_chunks(updates, positions);
  return chunks;
}

}  // namespace nearfield::collection
