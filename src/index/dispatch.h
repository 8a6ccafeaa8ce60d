// The searches of a corpus, wherever its rows are.
#pragma once

#include <cstddef>

#include "index/corpus_state.h"
#include "index/request.h"
#include "index/serving.h"

namespace nearfield::index {

[[nodiscard]] Neighbors search(const detail::CorpusState& corpus, const Request& request,
                               std::size_t k);

/// Searches a venue's rows as they are stored, which for codes gives estimates.
[[nodiscard]] Neighbors search_stored(const detail::CorpusState& corpus, const Venue& venue,
                                      const Request& request, std::size_t k,
                                      Cancellation& cancellation);

[[nodiscard]] Matches within(const detail::CorpusState& corpus, const MatrixView& queries,
                             float threshold, const SearchOptions& options);

/// A search that is only a part of a public call.
[[nodiscard]] Neighbors search_within_call(const detail::CorpusState& corpus,
                                           const Request& request, std::size_t k,
                                           Cancellation& cancellation);

}  // namespace nearfield::index
