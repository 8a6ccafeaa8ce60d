#include "index/segment/packing.h"

#include <algorithm>
#include <cstring>

#include "base/elements.h"
#include "base/errors.h"
#include "index/segment/block.h"
#include "runtime/transfer.h"

namespace nearfield::index {

using compute::Factors;

namespace {

Factors checked(Factors factors, std::size_t row) {
  const auto is_possible = [](float factor) { return factor >= 0 && factor < 0x1p60F; };
  if (!is_possible(factors.length) || !is_possible(factors.scale)) {
    refuse_row("row", row, "has a code of an impossible length");
  }
  return factors;
}

}  // namespace

MatrixView packed_view(const compute::RowFormat& format, const std::byte* bytes,
                       std::size_t count) {
  return format.is_coded()
             ? MatrixView::of(bytes, DType::kU8, count, packed_bytes(format))
             : MatrixView::of(bytes, compute::dtype_for(format.storage), count, format.dim);
}

void unpack_codes(runtime::Call& call, const compute::RowFormat& format, const MatrixView& packed,
                  std::size_t number, const compute::Block& block, std::size_t offset) {
  const Elements source = elements_of(packed);
  const std::size_t code_bytes = format.row_bytes();
  const std::size_t step = kUploadBytes / block.stride;
  for (std::size_t first = 0; first < packed.rows; first += step) {
    call.cancellation().check();
    const runtime::Call::Step scope(call);
    const std::size_t count = std::min(step, packed.rows - first);
    const compute::Buffer codes = call.staging(count * block.stride);
    const compute::Buffer factors = call.staging<Factors>(count);
    std::memset(codes.host(), 0, codes.size());
    for (std::size_t row = 0; row < count; ++row) {
      std::memcpy(codes.host() + row * block.stride, source.at(first + row, 0), code_bytes);
      factors.host<Factors>()[row] =
          format.is_quantized() ? checked(load_element<Factors>(source.at(first + row, code_bytes)),
                                          number + first + row)
                                : compute::hamming_factors();
    }
    call.queue().copy(block.vectors.from((offset + first) * block.stride), codes);
    call.queue().copy(block.norms.from((offset + first) * sizeof(Factors)), factors);
    call.finish();
  }
}

void adopt_codes(const compute::RowFormat& format, const compute::Block& block,
                 std::span<const Factors> factors) {
  for (std::size_t row = 0; row < block.rows; ++row) {
    const std::span code(block.vectors.host() + row * block.stride, block.stride);
    if (std::ranges::any_of(code.subspan(format.row_bytes()),
                            [](std::byte byte) { return byte != std::byte{0}; })) {
      refuse_row("row", block.first_row + row, "has a code that is too long");
    }
    block.norms.host<Factors>()[row] = format.is_quantized()
                                           ? checked(factors[row], block.first_row + row)
                                           : compute::hamming_factors();
  }
}

void pack_rows(const compute::RowFormat& format, const ShardView& rows, std::byte* out,
               Cancellation& cancellation) {
  const MatrixView vectors = runtime::download(rows.vectors, Stream{}, cancellation);
  if (!format.is_quantized()) {
    runtime::pack(vectors, out, cancellation);
    return;
  }
  const MatrixView factors = runtime::download(rows.norms, Stream{}, cancellation);
  for (std::size_t row = 0; row < vectors.rows; ++row) {
    out = std::copy_n(elements_of(vectors).at(row, 0), vectors.cols, out);
    out = std::copy_n(elements_of(factors).at(row, 0), sizeof(Factors), out);
  }
}

}  // namespace nearfield::index
