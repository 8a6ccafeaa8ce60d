#include "index/ingest.h"

#include <algorithm>

#include "index/faults.h"
#include "index/layout.h"
#include "index/records.h"
#include "runtime/transfer.h"

namespace nearfield::index {

using compute::Buffer;

compute::Encoding encoding_for(const compute::RowFormat& format, DType source, bool is_for_codes) {
  const bool cosine = format.metric == Metric::kCosine;
  const bool rounds = format.storage == Storage::kF16 && source != DType::kF16;
  return {.storage = format.is_coded() ? Storage::kF32 : format.storage,
          .normalize = cosine && (format.is_coded() || rounds),
          .reject_zero = cosine,
          .reject_tiny = rounds && !cosine,
          .code_limit = is_for_codes && !cosine ? compute::kLargestCompressed : compute::kInfinity};
}

void Ingest::store(runtime::Call& call, const MatrixView& source, std::size_t number,
                   const compute::Block& block, std::uint32_t offset, const Report& report) {
  if (format_.is_coded() && were_stored_) {
    store_records(call, source, number, block, offset);
    report(number + source.rows);
    return;
  }
  const DType given_as = were_stored_ ? compute::dtype_for(format_.storage) : source.dtype;
  const std::size_t row_bytes = source.cols * size_of(source.dtype);
  const bool in_place = source.location == call.device().location();
  const bool uploads = call.on_gpu() && !in_place;
  const std::size_t part_bytes =
      uploads ? call.context().workspace.affordable(std::min(kUploadBytes, source.rows * row_bytes))
              : (in_place ? 16 : 1) * kUploadBytes;
  const std::size_t part_rows = std::clamp<std::size_t>(part_bytes / row_bytes, 1, source.rows);

  const runtime::Call::Step step(call);
  const std::size_t upload_bytes = uploads ? part_rows * row_bytes : 0;
  const bool lands = uploads && !call.device().has_unified_memory();
  const Buffer landing = call.scratch(lands ? upload_bytes : 0);
  const Buffer pinned = call.staging(source.rows > part_rows ? 2 * upload_bytes : upload_bytes);
  FaultCheck faults(call, "row");

  // The host fills one half of the pinned memory while the device works on the other.
  for (std::size_t first = 0; first < source.rows; first += part_rows) {
    call.cancellation().check();
    const MatrixView part = source.slice(first, std::min(part_rows, source.rows - first));
    Buffer staged;
    if (uploads) {
      staged = pinned.slice(first / part_rows % 2 * upload_bytes, part.rows * row_bytes);
      runtime::pack(call.to_host(part), staged.host(), call.cancellation());
    }
    if (first > 0) {
      faults.finish();
      report(number + first);
    }
    if (lands) {
      call.queue().copy(landing, staged);
      staged = landing;
    }
    encode(call,
           {.source = uploads ? compute::Matrix::dense(staged, part.dtype, part.rows, part.cols)
                              : call.input(part),
            .encoding = encoding_for(format_, given_as, is_for_codes_),
            .vectors = block.vectors.from((offset + first) * block.stride),
            .stride = block.stride,
            .norms = block.norms.from((offset + first) * format_.norm_bytes()),
            .first_fault = faults.word(),
            .first_row = number + first});
  }
  faults.finish();
  report(number + source.rows);
}

// Codes are made from rows that have been checked and converted in scratch, a few at a time.
void Ingest::encode(runtime::Call& call, compute::EncodeArgs args) {
  if (!format_.is_coded()) {
    call.queue().encode(args, call.context());
    return;
  }
  if (!codebook_) {
    codebook_ = call.device().make_table(format_, {}, call.queue());
  }
  const runtime::Call::Step step(call);
  const compute::EncodeArgs whole = args;
  args.stride = compute::query_stride(format_.dim) * sizeof(float);
  const std::size_t wanted = std::min(kUploadBytes, whole.source.rows * args.stride);
  const std::size_t most =
      std::max<std::size_t>(call.context().workspace.affordable(wanted) / args.stride, 1);
  args.vectors = call.scratch(most * args.stride);
  args.norms = call.scratch<float>(most);
  for (std::size_t first = 0; first < whole.source.rows; first += most) {
    args.source = whole.source.slice(first, std::min(most, whole.source.rows - first));
    args.first_row = whole.first_row + first;
    call.queue().encode(args, call.context());
    call.queue().quantize({.table = codebook_.get(),
                           .vectors = args.vectors,
                           .count = static_cast<std::uint32_t>(args.source.rows),
                           .codes = whole.vectors.from(first * whole.stride),
                           .norms = whole.norms.from(first * format_.norm_bytes())},
                          call.context());
  }
}

}  // namespace nearfield::index
