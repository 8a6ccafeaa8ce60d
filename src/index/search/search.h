// The calls that read a corpus, wherever its rows are. Each picks the shards through its Placement.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "index/placement/corpus_impl.h"
#include "index/search/query.h"

namespace nearfield::index {

/// A top-k search that is a public call of its own: it is timed, counted and cancelled as one.
[[nodiscard]] Neighbors search(const CorpusImpl& corpus, const Query& query, std::size_t k);

/// A top-k search that is part of a longer call.
[[nodiscard]] Neighbors search(const CorpusImpl& corpus, const Query& query, std::size_t k,
                               Cancellation& cancellation);

/// Searches the attempt's shards as they are stored. For codes, the scores are estimates.
[[nodiscard]] Neighbors search_shards(const CorpusImpl& corpus, const Placement::Attempt& attempt,
                                      const Query& query, std::size_t k,
                                      Cancellation& cancellation);

/// These five are as the methods of Corpus. Only `recall` looks at a corpus's originals by itself.
[[nodiscard]] Matches within(const CorpusImpl& corpus, const MatrixView& queries, float threshold,
                             const SearchOptions& options);
[[nodiscard]] double recall(const CorpusImpl& corpus, const std::optional<MatrixView>& queries,
                            std::size_t k, const SearchOptions& options);
[[nodiscard]] Array<float> scores(const CorpusImpl& corpus, const MatrixView& queries,
                                  const ScoresOptions& options);
[[nodiscard]] Array<float> gather(const CorpusImpl& corpus, const MatrixView& rows,
                                  const GatherOptions& options, Cancellation& cancellation);
[[nodiscard]] Array<std::uint8_t> gather_bits(const CorpusImpl& corpus, const MatrixView& rows,
                                              const GatherOptions& options,
                                              Cancellation& cancellation);

/// Writes the vector of each global row number to `out` on the host, and nothing for -1.
void gather_from(Shards shards, std::span<const std::int64_t> rows, bool normalize, float* out,
                 Cancellation& cancellation);

}  // namespace nearfield::index
