// Writes a corpus's rows to a file's tables, and reads them back.
#pragma once

#include <cstdint>
#include <functional>

#include "index/placement/corpus_impl.h"
#include "store/tables.h"

namespace nearfield::index {

/// The corpus's settings, as a file's header has them.
[[nodiscard]] store::Settings file_settings(const CorpusImpl& corpus);

/// A corpus without rows. A dimension that is not known yet becomes 1.
[[nodiscard]] Corpus empty_corpus(const store::Settings& settings,
                                  const runtime::DeviceChoice& devices);

/// Whether the two have the same codebook, or none, so that one can continue the other's file.
[[nodiscard]] bool share_codebook(const Corpus& one, const Corpus& other) noexcept;

/// Adds the rows that the tables lack. Tables without rows also get the codebook.
void save_rows(store::Tables& tables, const CorpusImpl& corpus,
               const std::function<store::RowTexts(std::uint32_t row)>& texts,
               const Progress& progress, Cancellation& cancellation);

struct LoadedRows {
  Corpus corpus;
  std::uint32_t saved_graph_rows = 0;  ///< The rows of the tables' graph, if it was read intact.
};

/// Adds the tables' further rows to `base`, which has their first ones. An empty `base` also gets
/// their graph. Ends the tables' read transaction, and then links the rows that the graph lacks.
[[nodiscard]] LoadedRows load_rows(const store::Tables& tables, const CorpusImpl& base,
                                   const std::function<void(store::RowTexts)>& take_texts,
                                   const Progress& progress, Cancellation& cancellation);

/// As Corpus::load: only the rows that have no tombstone, without their ids and metadata.
[[nodiscard]] Corpus load_corpus(const store::Tables& tables, const runtime::DeviceChoice& devices,
                                 const Progress& progress, Cancellation& cancellation);

}  // namespace nearfield::index
