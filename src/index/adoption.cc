// Makes a corpus of the caller's arrays, where they are. Only their norms take memory.
#include <algorithm>
#include <memory>
#include <utility>

#include "base/errors.h"
#include "index/checks.h"
#include "index/corpus_state.h"
#include "index/faults.h"
#include "index/ingest.h"
#include "runtime/statistics.h"

namespace nearfield::index {
namespace {

/// Keeps adopted memory until the device can no longer be reading it.
std::shared_ptr<const void> outlast_work(compute::Device& device,
                                         std::shared_ptr<const void> owner) {
  return {nullptr, [&device, owner = std::move(owner)](const void* /*null*/) mutable {
            device.synchronize();
            owner.reset();
          }};
}

void check_adoptable(const MatrixView& vectors, const compute::RowFormat& format,
                     Location location) {
  const auto element = static_cast<std::ptrdiff_t>(size_of(vectors.dtype));
  if (vectors.dtype != compute::dtype_for(format.storage) || vectors.location != location) {
    refuse("adopted arrays must all be float32 or all float16, and on one device");
  }
  const bool in_order = vectors.rows == 1 || vectors.row_stride >= 0;
  const bool aligned = reinterpret_cast<std::uintptr_t>(vectors.data) % element == 0 &&
                       vectors.row_stride % element == 0;
  if (vectors.rows > 0 &&
      ((vectors.cols > 1 && vectors.col_stride != element) || !in_order || !aligned)) {
    refuse("an adopted array needs ascending rows of adjacent, aligned elements; ",
           "make it contiguous, or let the constructor copy it");
  }
}

/// A block of an adoptable array that has rows. Its norms are yet to be taken.
Stretch stretch_over(const MatrixView& vectors, std::size_t first_row,
                     const compute::RowFormat& format, compute::Device& device) {
  const auto count = static_cast<std::uint32_t>(vectors.rows);
  const std::shared_ptr<Extent> extent = Extent::for_adopted(device, count);
  const std::size_t stride = count > 1 ? vectors.row_stride : format.row_bytes();
  const std::size_t size = (count - 1) * stride + format.row_bytes();
  const std::size_t addresses =
      reinterpret_cast<std::uintptr_t>(vectors.data) | stride | format.row_bytes();
  return {
      .block = {.vectors = compute::Buffer::borrow(vectors.data, size, vectors.location.is_host(),
                                                   outlast_work(device, vectors.owner)),
                .norms = extent->memory(),
                .first_row = static_cast<std::uint32_t>(first_row),
                .rows = count,
                .stride = stride,
                .padded = addresses % compute::kRowAlignment == 0},
      .extent = extent};
}

/// Writes the norms of a block's rows. With `validate` it waits, and throws for the first bad one.
void take_norms(runtime::Call& call, const compute::RowFormat& format, const compute::Block& block,
                const compute::Buffer& norms, bool validate) {
  const runtime::Call::Step step(call);
  const DType dtype = compute::dtype_for(format.storage);
  compute::Matrix source = compute::Matrix::dense(block.vectors, dtype, block.rows, format.dim);
  source.row_stride = static_cast<std::ptrdiff_t>(block.stride);
  FaultCheck faults(call, "row");
  call.queue().encode({.source = source,
                       .encoding = encoding_for(format, dtype),
                       .norms = norms,
                       .first_fault = faults.word(),
                       .first_row = block.first_row},
                      call.context());
  if (validate) {
    faults.finish();
  }
}

SnapshotPtr adopt_arrays(runtime::Call& call, const compute::RowFormat& format,
                         std::span<const MatrixView> arrays, bool validate) {
  Stretches stretches;
  std::size_t rows = 0;
  for (const MatrixView& vectors : arrays) {
    check_vectors(vectors, format.dim, "row", rows);
    check_row_count(std::max(vectors.rows, rows + vectors.rows));
    check_adoptable(vectors, format, call.device().location());
    if (vectors.rows > 0) {
      stretches.push_back(stretch_over(vectors, rows, format, call.device()));
      const compute::Block& block = stretches.back().block;
      take_norms(call, format, block, block.norms, validate);
      rows += vectors.rows;
    }
  }
  auto snapshot = std::make_shared<detail::Snapshot>(call, format, std::move(stretches));
  snapshot->ready = call.leave();
  return snapshot;
}

}  // namespace

void validate_adopted(const detail::Snapshot& snapshot, std::optional<Stream> stream,
                      Cancellation& cancellation) {
  for (const auto& [block, extent] : snapshot.stretches()) {
    if (extent->is_adopted()) {
      runtime::Call call(*snapshot.device, stream, cancellation);
      call.wait(snapshot.ready);
      take_norms(call, snapshot.format(), block, call.scratch<float>(block.rows),
                 /*validate=*/true);
    }
  }
}

}  // namespace nearfield::index

namespace nearfield {

Corpus Corpus::adopt(std::span<const MatrixView> arrays, const AdoptOptions& options) {
  runtime::Operation operation(runtime::Operation::kBuild, 0);
  if (arrays.empty()) {
    refuse("adopt needs at least one array");
  }
  const MatrixView& first = arrays.front();
  const Storage storage = first.dtype == DType::kF16 ? Storage::kF16 : Storage::kF32;
  const compute::RowFormat format = index::checked_format(options.metric, storage, first.cols);
  Cancellation cancellation(options.timeout, options.interrupt);
  compute::Device& device = runtime::device_at(first.location);
  runtime::Operation::runs_on(device);
  runtime::Call call(device, runtime::stream_for(options.stream, {first.location}), cancellation);
  const index::SnapshotPtr snapshot = index::adopt_arrays(call, format, arrays, options.validate);
  operation.set_items(snapshot->rows());
  return detail::CorpusState::make({{&device}, "it holds the adopted arrays"},
                                   {.pieces = {{snapshot, index::RowMap(0, snapshot->rows())}}});
}

}  // namespace nearfield
