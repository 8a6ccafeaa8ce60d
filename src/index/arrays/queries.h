// Encodes vectors on a device as the compute::Queries that kernels take.
#pragma once

#include <cstddef>

#include "compute/operations.h"
#include "runtime/call.h"

namespace nearfield::index {

/// The bytes of an encoded query.
[[nodiscard]] std::size_t encoded_bytes(const compute::RowFormat& format) noexcept;

/// Lays out the vectors, norms and statuses of `count` queries in one buffer, for a single copy.
[[nodiscard]] compute::Queries lay_out(const compute::Buffer& memory,
                                       const compute::RowFormat& format, std::size_t count);

/// The operation that encodes `source` into `target`.
[[nodiscard]] compute::EncodeArgs encode_args(const compute::Matrix& source,
                                              const compute::RowFormat& format,
                                              const compute::Queries& target);

/// Encodes vectors that are on the call's device, in the call's current step.
[[nodiscard]] compute::Queries encode_on_device(runtime::Call& call,
                                                const compute::RowFormat& format,
                                                const compute::Matrix& source);

/// Encodes stored rows as queries. `rows` is one column of row numbers.
[[nodiscard]] compute::Queries encode_own_rows(runtime::Call& call, const compute::RowTable& table,
                                               const compute::Matrix& rows);

/// Converts queries to the *targets* that codes are scored against. Other rows take them as they
/// are.
[[nodiscard]] compute::Queries targets_for(runtime::Call& call, const compute::RowTable& table,
                                           const compute::Queries& queries);

}  // namespace nearfield::index
