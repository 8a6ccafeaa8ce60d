#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "collection/state/state.h"

namespace nearfield::collection {

/// A chunk of a column, and those of its rows that hold the latest metadata of selected records.
struct SelectedChunk {
  std::shared_ptr<const ColumnChunk> chunk;
  Bitmap selected;
  MetadataLog log;
  std::uint32_t first;  ///< The chunk's position in the log.
};

/// The live rows that pass a filter, through the state's cache.
[[nodiscard]] Bitmap rows_passing(const State& state, std::string_view where,
                                  Cancellation& cancellation);

/// All the chunks of a subject's column, over both logs of metadata, with `rows` selected.
[[nodiscard]] std::vector<SelectedChunk> select_chunks(const State& state, const Subject& subject,
                                                       const Bitmap& rows,
                                                       Cancellation& cancellation);

}  // namespace nearfield::collection
