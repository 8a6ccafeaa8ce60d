// Distance matrices: the nearest points of each point of a random sample, within that sample.
#pragma once

#include <cstddef>
#include <string>

#include "server/http/message.h"
#include "server/qdrant/query/reader.h"

namespace nearfield::server::qdrant {

/// The most points in a sample, and the most scores in a matrix.
inline constexpr std::size_t kMaxMatrixSample = 16'384;
inline constexpr std::size_t kMaxMatrixScores = std::size_t{1} << 22;

/// Each returns the result as JSON.
[[nodiscard]] std::string matrix_as_pairs(const SearchedCollection& searched,
                                          const Request& request);
[[nodiscard]] std::string matrix_as_offsets(const SearchedCollection& searched,
                                            const Request& request);

}  // namespace nearfield::server::qdrant
