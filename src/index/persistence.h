// Moves a corpus's rows and graph to and from the tables of a file.
#pragma once

#include <cstdint>
#include <functional>

#include "nearfield/corpus.h"
#include "runtime/registry.h"
#include "store/tables.h"

namespace nearfield::index {

[[nodiscard]] store::Settings settings_of(const Corpus& corpus);

/// A corpus without rows. A dimension that is not known becomes 1.
[[nodiscard]] Corpus empty_corpus(const store::Settings& settings, const runtime::Siting& siting);

/// Whether the two can go on in one file. True without compression.
[[nodiscard]] bool share_codebook(const Corpus& one, const Corpus& other) noexcept;

/// The rows that are in the graph. A corpus in partitions has no one graph.
[[nodiscard]] std::uint32_t linked_rows(const Corpus& corpus) noexcept;

/// Adds the rows that the tables lack, and to tables without rows the codebook.
void save_rows(store::Tables& tables, const Corpus& corpus,
               const std::function<store::RowTexts(std::uint32_t row)>& texts,
               const Progress& progress, Cancellation& cancellation);

/// Replaces the tables' graph with the corpus's, or with none.
void save_graph(store::Tables& tables, const Corpus& corpus, Cancellation& cancellation);

/// Whether the tables have a graph that loading would discard.
[[nodiscard]] bool has_damaged_graph(const store::Tables& tables, Cancellation& cancellation);

struct LoadedRows {
  Corpus corpus;
  std::uint32_t saved_graph_rows = 0;  ///< Of the tables' graph, if that was read and was sound.
};

/// `base` has the tables' first rows. Adds the others, and if it had none, takes the tables' graph
/// too. Ends the reading, and then links the rows that the graph lacks.
[[nodiscard]] LoadedRows load_rows(const store::Tables& tables, const Corpus& base,
                                   const std::function<void(store::RowTexts)>& take_texts,
                                   const Progress& progress, Cancellation& cancellation);

}  // namespace nearfield::index
