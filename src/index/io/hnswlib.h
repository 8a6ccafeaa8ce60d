// Converts corpora to and from hnswlib's index files.
#pragma once

#include <filesystem>

#include "index/placement/corpus_impl.h"

namespace nearfield::index {

/// These are as the methods of Corpus.
void save_hnswlib(const CorpusImpl& corpus, const std::filesystem::path& path,
                  const CopyOptions& options);
[[nodiscard]] LabeledCorpus load_hnswlib(const std::filesystem::path& path,
                                         const HnswlibOptions& options, Cancellation& cancellation);

}  // namespace nearfield::index
