// A *packed* row is a stored row without padding, as files hold it and as it travels between
// devices: the bytes of its values or, if it is quantized, of its code and then its Factors.
#pragma once

#include <cstddef>
#include <span>

#include "compute/row_table.h"
#include "nearfield/corpus.h"
#include "runtime/call.h"

namespace nearfield::index {

[[nodiscard]] inline std::size_t packed_bytes(const compute::RowFormat& format) noexcept {
  return format.row_bytes() + (format.is_quantized() ? sizeof(compute::Factors) : 0);
}

/// Views `count` packed rows on the host, as a builder takes them with `were_stored`.
[[nodiscard]] MatrixView packed_view(const compute::RowFormat& format, const std::byte* bytes,
                                     std::size_t count);

/// Packs stored rows, wherever they are, into `out` on the host.
void pack_rows(const compute::RowFormat& format, const ShardView& rows, std::byte* out,
               Cancellation& cancellation);

/// Gives an adopted block of codes on the host their factors, which are empty unless the codes are
/// quantized. Throws as unpack_codes does.
void adopt_codes(const compute::RowFormat& format, const compute::Block& block,
                 std::span<const compute::Factors> factors);

/// Writes packed codes into `block` from its row `offset` on, and waits. Throws kInvalidArgument
/// for impossible factors, numbering the rows from `number`.
void unpack_codes(runtime::Call& call, const compute::RowFormat& format, const MatrixView& packed,
                  std::size_t number, const compute::Block& block, std::size_t offset);

}  // namespace nearfield::index
