// Makes a corpus of the caller's arrays, where they are. Only their norms take memory.
#pragma once

#include <optional>
#include <span>

#include "index/placement/corpus_impl.h"

namespace nearfield::index {

/// Writes the norms of a block's rows. With `validate` it waits, and throws for the first bad row.
void compute_norms(runtime::Call& call, const compute::RowFormat& format,
                   const compute::Block& block, const compute::Buffer& norms, bool validate);

/// As Corpus::adopt.
[[nodiscard]] Corpus adopt(std::span<const MatrixView> arrays, const AdoptOptions& options,
                           Cancellation& cancellation);

/// Throws kInvalidArgument for the first bad row among those that the corpus has adopted.
void validate_adopted(const CorpusImpl& corpus, std::optional<Stream> stream,
                      Cancellation& cancellation);

}  // namespace nearfield::index
