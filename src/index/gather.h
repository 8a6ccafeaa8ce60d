// Reads stored rows by their numbers.
#pragma once

#include <cstdint>
#include <span>

#include "index/corpus_state.h"

namespace nearfield::index {

/// Corpus::gather, as a part of a longer call.
[[nodiscard]] Array<float> gather(const detail::CorpusState& corpus, const MatrixView& rows,
                                  const GatherOptions& options, Cancellation& cancellation);

/// Writes the row of each global number to the host, and nothing for -1.
void gather_from(Pieces pieces, std::span<const std::int64_t> rows, bool normalize, float* out,
                 Cancellation& cancellation);

}  // namespace nearfield::index
