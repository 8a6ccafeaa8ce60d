// Copies a corpus's rows as they are stored, bit for bit: to the host, or into another corpus.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "index/build/corpus_builder.h"

namespace nearfield::index {

/// Writes `count` packed rows, from row `first` on, to the host.
void download_rows(const CorpusImpl& corpus, std::size_t first, std::size_t count, std::byte* out,
                   Cancellation& cancellation);

/// The corpus's graph on the host. It has no rows if there is no graph, or one for each device.
[[nodiscard]] compute::Graph download_graph(const CorpusImpl& corpus, Cancellation& cancellation);

/// Returns `base` followed by copies of the `rows` of `source`, which has its settings.
/// Codes without originals stay as they are if `base` has their codebook, or no rows.
[[nodiscard]] Corpus append_copies(const Corpus& base, const Corpus& source,
                                   std::span<const std::uint32_t> rows, Linking linking,
                                   const Progress& progress, Cancellation& cancellation);

/// As Corpus::to. `settings` are the source's, with other devices.
[[nodiscard]] Corpus copy_corpus(const CorpusImpl& source, CorpusSettings settings,
                                 const CopyOptions& options, Cancellation& cancellation);

}  // namespace nearfield::index
