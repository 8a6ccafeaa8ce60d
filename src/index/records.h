// A *record* is a code as it travels between devices and to a file: its bytes without padding, and
// then its Factors.
#pragma once

#include <cstddef>
#include <cstdint>

#include "compute/row_table.h"
#include "runtime/call.h"

namespace nearfield::index {

/// The bytes of a stored row outside a table: of its values, or of its record.
[[nodiscard]] inline std::size_t stored_bytes(const compute::RowFormat& format) noexcept {
  return format.row_bytes() + (format.is_coded() ? sizeof(compute::Factors) : 0);
}

/// `count` of those on the host, as a Builder takes rows that `were_stored`.
[[nodiscard]] MatrixView stored_view(const compute::RowFormat& format, const std::byte* bytes,
                                     std::size_t count);

/// Puts records of the host into a block, from its row `offset` on, and waits. Throws
/// kInvalidArgument for one whose factors no row has. The first is the call's row `number`.
void store_records(runtime::Call& call, const MatrixView& records, std::size_t number,
                   const compute::Block& block, std::size_t offset);

/// Makes records from codes and their factors, both on the host.
void join_records(const MatrixView& codes, const MatrixView& factors, std::byte* out);

}  // namespace nearfield::index
