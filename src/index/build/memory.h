// The memory that a corpus will need, and that it has.
#pragma once

#include <cstddef>

#include "index/placement/corpus_impl.h"

namespace nearfield::index {

/// About what a shard of so many rows takes, with its graph.
[[nodiscard]] std::size_t shard_bytes(const CorpusSettings& settings, std::size_t rows);

/// Makes room on each named device for its share of a new corpus of `rows`, or throws kOutOfMemory.
void check_budget(const CorpusSettings& settings, std::size_t rows);

/// As Corpus::memory.
[[nodiscard]] CorpusMemory memory_of(const CorpusImpl& corpus);

}  // namespace nearfield::index
