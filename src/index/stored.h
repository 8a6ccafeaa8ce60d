// Works on a corpus's rows as they are stored, bit for bit.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/cancellation.h"
#include "index/maker.h"
#include "index/snapshot.h"
#include "nearfield/corpus.h"

namespace nearfield::index {

/// A corpus without rows, of this dimension, and otherwise like `model`.
[[nodiscard]] Corpus empty_like(const Corpus& model, std::size_t dim);

/// `base`, followed by copies of some rows of `source`, which has its settings. They ascend. Codes
/// without originals keep their codebook, so then `base` must have it too, or no rows.
[[nodiscard]] Corpus append_copies(const Corpus& base, const Corpus& source,
                                   std::span<const std::uint32_t> rows, const Progress& progress,
                                   Cancellation& cancellation);

/// Adds rows that a corpus with this format has stored to `base`, as append_copies does.
[[nodiscard]] std::unique_ptr<Maker> continue_with(const detail::CorpusState& base,
                                                   const compute::RowFormat& format,
                                                   Maker::Options options,
                                                   Cancellation& cancellation);

/// `base.appended(vectors)`, as a part of a longer call.
[[nodiscard]] Corpus append_rows(const Corpus& base, const MatrixView& vectors,
                                 const Progress& progress, Cancellation& cancellation);

/// Gives `base` back the room that was taken by corpora that were appended to it. All of them must
/// be gone.
void withdraw_appended(const Corpus& base) noexcept;

/// Views of the rows in their order, ready to be read on any stream.
[[nodiscard]] std::vector<ShardView> shards_of(Pieces pieces);

/// The same from row `first` on, on whatever device they are.
[[nodiscard]] std::vector<MatrixView> rows_from(Pieces pieces, std::size_t first);

/// Writes `count` rows, or records of codes, to the host, without gaps.
void copy_rows(const detail::CorpusState& corpus, std::size_t first, std::size_t count,
               std::byte* out, Cancellation& cancellation);

/// The graph of all pieces; one without rows if there is no such graph.
[[nodiscard]] compute::Graph graph_on_host(const detail::CorpusState& corpus,
                                           Cancellation& cancellation);

}  // namespace nearfield::index
