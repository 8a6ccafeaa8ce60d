// Writes a corpus's rows to a file's frames, and reads them back.
#pragma once

#include "index/filter/bitmap.h"
#include "index/hnsw/linking.h"
#include "index/placement/corpus_impl.h"
#include "store/frames.h"
#include "store/schema.h"

namespace nearfield::index {

/// The corpus's settings, as a file's schema has them.
[[nodiscard]] store::Settings file_settings(const CorpusImpl& corpus);

/// A corpus without rows. A dimension that is not known yet becomes 1.
[[nodiscard]] Corpus empty_corpus(const store::Settings& settings,
                                  const runtime::DeviceChoice& devices, std::optional<bool> sketch);

/// Whether the two have the same codebook, or none.
[[nodiscard]] bool share_codebook(const Corpus& one, const Corpus& other) noexcept;

/// Writes the vectors and codes that a file lacks, if it has those of `saved`, or none if that is
/// null. With `kept`, only those rows are written.
void save_rows(store::FrameWriter& frames, const CorpusImpl& corpus, const CorpusImpl* saved,
               const Bitmap* kept, const Progress& progress, Cancellation& cancellation);

/// A corpus, and the graph that its file has, which may cover more rows or fewer than its own.
struct LoadedRows {
  Corpus corpus;
  compute::Graph saved_graph{};  ///< On the host. Empty if it is damaged or of no use.
};

/// Adds the rows of `changes` to `before`, which has the earlier ones. Takes the file's graph if
/// that covers more rows than the graph of `before`.
[[nodiscard]] LoadedRows load_rows(const store::Changes& changes, const LoadedRows& before,
                                   Linking linking, const Progress& progress,
                                   Cancellation& cancellation);

/// As Corpus::save.
void save_corpus(store::FrameWriter& frames, const CorpusImpl& corpus, const Progress& progress,
                 Cancellation& cancellation);

/// As Corpus::load: only the rows that have no tombstone, without their ids and metadata.
[[nodiscard]] Corpus load_corpus(const store::Changes& changes,
                                 const runtime::DeviceChoice& devices, std::optional<bool> sketch,
                                 const Progress& progress, Cancellation& cancellation);

}  // namespace nearfield::index
