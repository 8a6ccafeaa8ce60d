#include "index/build/adoption.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "index/arrays/checks.h"
#include "runtime/statistics.h"

namespace nearfield::index {
namespace {

/// Wraps the owner of adopted memory, so that it is released only once the device is idle.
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

/// Describes an adoptable array that has rows as a block, without norms.
compute::Block block_over(const MatrixView& vectors, std::size_t first_row,
                          const compute::RowFormat& format, compute::Device& device) {
  const std::size_t stride = vectors.rows > 1 ? vectors.row_stride : format.row_bytes();
  const std::size_t size = (vectors.rows - 1) * stride + format.row_bytes();
  const std::size_t addresses =
      reinterpret_cast<std::uintptr_t>(vectors.data) | stride | format.row_bytes();
  return {.vectors = compute::Buffer::borrow(vectors.data, size, vectors.location.is_host(),
                                             outlast_work(device, vectors.owner)),
          .first_row = static_cast<std::uint32_t>(first_row),
          .rows = static_cast<std::uint32_t>(vectors.rows),
          .stride = stride,
          .padded = addresses % compute::kRowAlignment == 0};
}

}  // namespace

void compute_norms(runtime::Call& call, const compute::RowFormat& format,
                   const compute::Block& block, const compute::Buffer& norms, bool validate) {
  const runtime::Call::Step step(call);
  const DType dtype = compute::dtype_for(format.storage);
  compute::Matrix source = compute::Matrix::dense(block.vectors, dtype, block.rows, format.dim);
  source.row_stride = static_cast<std::ptrdiff_t>(block.stride);
  RowCheck check(call);
  call.queue().encode({.source = source,
                       .encoding = encoding_for(format, dtype),
                       .norms = norms,
                       .first_defect = check.word(),
                       .first_row = block.first_row},
                      call.context());
  if (validate) {
    check.finish();
  }
}

Corpus adopt(std::span<const MatrixView> arrays, const AdoptOptions& options,
             Cancellation& cancellation) {
  if (arrays.empty()) {
    refuse("adopt needs at least one array");
  }
  if (options.metric == Metric::kHamming) {
    refuse("adopt cannot use the hamming metric; make a corpus that copies the bits instead");
  }
  const MatrixView& first = arrays.front();
  const Storage storage = first.dtype == DType::kF16 ? Storage::kF16 : Storage::kF32;
  CorpusSettings settings = CorpusSettings::checked(options.metric, storage, {}, first.cols);
  const compute::RowFormat& format = settings.format;
  compute::Device& device = runtime::device_at(first.location);
  settings.devices = {{&device}, "it holds the adopted arrays"};
  runtime::Operation::runs_on(device);
  runtime::Call call(device, runtime::stream_for(options.stream, {first.location}), cancellation);

  Blocks blocks;
  std::size_t rows = 0;
  for (const MatrixView& vectors : arrays) {
    check_vectors(vectors, format, "row", rows);
    check_row_count(std::max(vectors.rows, rows + vectors.rows));
    check_adoptable(vectors, format, device.location());
    if (vectors.rows > 0) {
      const compute::Block& block =
          blocks.emplace_back(device, format, block_over(vectors, rows, format, device)).view();
      compute_norms(call, format, block, block.norms, options.validate);
      rows += vectors.rows;
    }
  }
  const auto segment = std::make_shared<Segment>(call, format, std::move(blocks));
  segment->ready = call.leave();
  return make_corpus(std::move(settings), {.shards = {{segment, RowMap(0, segment->rows)}}});
}

void validate_adopted(const CorpusImpl& corpus, std::optional<Stream> stream,
                      Cancellation& cancellation) {
  const SegmentPtr segment = corpus.placement.version()->shards.front().segment;
  for (const Block& block : segment->blocks) {
    if (block.is_adopted() && !segment->format.is_coded()) {  // Codes are only ever a file's.
      runtime::Call call(*segment->device, stream, cancellation);
      call.wait(segment->ready);
      compute_norms(call, segment->format, block.view(), call.scratch<float>(block.rows()),
                    /*validate=*/true);
    }
  }
}

}  // namespace nearfield::index
