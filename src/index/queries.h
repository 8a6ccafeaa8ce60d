// Turns what the caller searches for into compute::Queries.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "compute/operations.h"
#include "index/snapshot.h"
#include "runtime/call.h"

namespace nearfield::index {

/// Fewer queries than these leave a matrix product bound by memory.
inline constexpr std::size_t kEfficientBatch = 256;

/// Encodes the `count` queries from `first` on, in the call's current step. A bad query gets a
/// status if the queries are on the call's GPU, and throws otherwise. Host queries of which a
/// GPU reads each just once are left where they are.
[[nodiscard]] compute::Queries encode_queries(runtime::Call& call, const detail::Snapshot& snapshot,
                                              const MatrixView& queries, std::size_t first,
                                              std::size_t count, bool is_read_once = false);

/// Throws for the first bad query, as encode_queries would. A call that works in several steps
/// asks first, so that it is refused before it has written anything.
void check_queries(runtime::Call& call, const compute::RowFormat& format,
                   const MatrixView& queries);

/// The status that a GPU would give each of these queries on the host.
[[nodiscard]] std::vector<std::int32_t> statuses_of(runtime::Call& host,
                                                    const compute::RowFormat& format,
                                                    const MatrixView& queries);

/// Encodes stored rows as queries. `rows` is one column of row numbers.
[[nodiscard]] compute::Queries encode_own_rows(runtime::Call& call,
                                               const detail::Snapshot& snapshot,
                                               const compute::Matrix& rows);

/// What the snapshot's rows are scored for: the queries themselves, or for codes their targets.
[[nodiscard]] compute::Queries targets_for(runtime::Call& call, const detail::Snapshot& snapshot,
                                           const compute::Queries& queries);

/// The bytes of an encoded query.
[[nodiscard]] std::size_t encoded_bytes(const compute::RowFormat& format) noexcept;

/// How many of its `count` queries one step of the call has the memory for.
[[nodiscard]] std::size_t queries_that_fit(const runtime::Call& call,
                                           const compute::RowFormat& format, std::size_t count,
                                           std::size_t other_bytes_per_query);

/// How many queries one step of a scan takes. A step's memory stays bounded, and it is short enough
/// for progress to show and for a GPU, which cannot be interrupted, to come free soon after a
/// timeout.
[[nodiscard]] std::size_t queries_per_step(const runtime::Call& call,
                                           const detail::Snapshot& snapshot, std::size_t count,
                                           std::size_t other_bytes_per_query);

/// The elements of a matrix as one column. A device array with uneven strides comes to the host.
[[nodiscard]] MatrixView as_column(runtime::Call& call, const MatrixView& view);

}  // namespace nearfield::index
