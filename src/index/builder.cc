#include "index/builder.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "index/checks.h"
#include "index/faults.h"
#include "index/graph.h"
#include "index/layout.h"
#include "index/linking.h"
#include "index/records.h"
#include "index/repair.h"
#include "runtime/pressure.h"
#include "runtime/transfer.h"

namespace nearfield::index {
namespace {

using compute::Buffer;

compute::Encoding encoding_for(const compute::RowFormat& format, DType source,
                               bool is_for_codes = false) {
  const bool cosine = format.metric == Metric::kCosine;
  return {.storage = format.is_coded() ? Storage::kF32 : format.storage,
          .normalize = cosine && (format.is_coded() ||
                                  (format.storage == Storage::kF16 && source != DType::kF16)),
          .reject_zero = cosine,
          .is_for_codes = is_for_codes && !cosine};
}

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

}  // namespace

Builder::Builder(compute::Device& device, compute::RowFormat format, const detail::Snapshot* base,
                 std::size_t expected, Options options, Cancellation& cancellation)
    : device_(device),
      format_(std::move(format)),
      expected_(expected),
      options_(std::move(options)),
      cancellation_(cancellation) {
  if (base != nullptr) {
    stretches_ = base->stretches;
    ready_ = base->ready;
    base_rows_ = base->rows();
  }
}

Builder::~Builder() {
  // Otherwise each refused append would cost the next one a new block.
  if (borrowed_) {
    device_.synchronize();
    borrowed_->withdraw(borrowed_from_);
  }
}

std::size_t Builder::append(const MatrixView& vectors, std::size_t number) {
  struct Claim {
    compute::Block block;  ///< It ends with the claimed rows.
    std::uint32_t count;
  };
  std::vector<Claim> claims;
  for (std::size_t left = vectors.rows; left > 0;) {
    const std::uint32_t count = grow(left);
    if (count == 0) {
      break;
    }
    claims.push_back({stretches_.back().block, count});
    left -= count;
  }
  if (claims.empty()) {
    return 0;
  }

  runtime::Call call(device_, runtime::stream_for(options_.stream, {vectors.location}),
                     cancellation_);
  const MatrixView source = call.sliceable(vectors);
  std::size_t done = 0;
  for (const auto& [block, count] : claims) {
    if (format_.is_coded() && options_.were_stored) {
      store_records(call, source.slice(done, count), number + done, block, block.rows - count);
      report(number + done + count);
    } else {
      store(call, source.slice(done, count), number + done, block, block.rows - count);
    }
    done += count;
  }
  return done;
}

void Builder::prepend(const Stretches& stretches) {
  stretches_.insert(stretches_.begin(), stretches.begin(), stretches.end());
  for (const Stretch& stretch : stretches) {
    base_rows_ += stretch.block.rows;
  }
}

std::uint32_t Builder::grow(std::size_t wanted) {
  do {
    if (stretches_.empty()) {
      continue;
    }
    auto& [block, extent] = stretches_.back();
    if (const std::uint32_t count = extent->claim(block.rows, wanted); count > 0) {
      if (added_ == 0 && block.rows > 0) {
        borrowed_ = extent;
        borrowed_from_ = block.rows;
      }
      block.rows += count;
      added_ += count;
      return count;
    }
  } while (add_block(std::max(wanted, expected_ - std::min(expected_, added_))));
  return 0;
}

bool Builder::add_block(std::size_t wanted) {
  // Only what is built in one go is sure to need no more room.
  const bool is_final = expected_ > added_ && base_rows_ == 0;
  const std::size_t last_rows = stretches_.empty() || is_final ? 0 : stretches_.back().block.rows;
  // However little a GPU has, the rows that it turns away are not cut into very many blocks.
  const std::size_t least_limit =
      options_.leaves_room ? 1 : (base_rows_ + added_ + wanted) / 64 + 1;
  const std::size_t capacity = std::min(
      {growth_capacity(format_, wanted, last_rows, base_rows_ + added_), most_block_rows(format_),
       device_.largest_allocation() / 2 / extent_bytes(format_, 1) + 1,
       std::max(options_.most_block_bytes / extent_bytes(format_, 1), least_limit)});
  const std::size_t bytes = compute::Allocator::rounded(extent_bytes(format_, capacity));
  if (options_.leaves_room && !runtime::make_room(device_, bytes + runtime::headroom(device_))) {
    return false;
  }
  stretches_.push_back(Extent::allocate(device_, format_, static_cast<std::uint32_t>(capacity)));
  return true;
}

void Builder::store(runtime::Call& call, const MatrixView& source, std::size_t number,
                    const compute::Block& block, std::uint32_t offset) {
  const std::size_t row_bytes = source.cols * size_of(source.dtype);
  const bool in_place = source.location == call.device().location();
  const bool uploads = call.on_gpu() && !in_place;
  const std::size_t part_bytes =
      uploads ? call.context().workspace.affordable(std::min(kUploadBytes, source.rows * row_bytes))
              : (in_place ? 16 : 1) * kUploadBytes;
  const std::size_t part_rows = std::clamp<std::size_t>(part_bytes / row_bytes, 1, source.rows);

  const runtime::Call::Step step(call);
  const std::size_t upload_bytes = uploads ? part_rows * row_bytes : 0;
  const bool lands = uploads && !device_.has_unified_memory();
  const Buffer landing = call.scratch(lands ? upload_bytes : 0);
  const Buffer pinned = call.staging(source.rows > part_rows ? 2 * upload_bytes : upload_bytes);
  FaultCheck faults(call, "row");

  // The host fills one half of the pinned memory while the device works on the other.
  for (std::size_t first = 0; first < source.rows; first += part_rows) {
    cancellation_.check();
    const MatrixView part = source.slice(first, std::min(part_rows, source.rows - first));
    Buffer staged;
    if (uploads) {
      staged = pinned.slice(first / part_rows % 2 * upload_bytes, part.rows * row_bytes);
      runtime::pack(call.to_host(part), staged.host(), cancellation_);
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
            .encoding = encoding_for(
                format_, options_.were_stored ? compute::dtype_for(format_.storage) : part.dtype,
                options_.is_for_codes),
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
void Builder::encode(runtime::Call& call, compute::EncodeArgs args) {
  if (!format_.is_coded()) {
    call.queue().encode(args, call.context());
    return;
  }
  if (!codebook_) {
    codebook_ = device_.make_table(format_, {}, call.queue());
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

void Builder::adopt(const MatrixView& vectors, bool validate) {
  check_vectors(vectors, format_.dim, "row", added_);
  check_row_count(std::max(vectors.rows, added_ + vectors.rows));
  check_adoptable(vectors, format_, device_.location());
  if (vectors.rows == 0) {
    return;
  }
  const auto count = static_cast<std::uint32_t>(vectors.rows);
  const std::shared_ptr<Extent> extent = Extent::for_adopted(device_, count);
  const std::size_t stride = count > 1 ? vectors.row_stride : format_.row_bytes();
  const std::size_t addresses =
      reinterpret_cast<std::uintptr_t>(vectors.data) | stride | format_.row_bytes();
  stretches_.push_back(
      {.block = {.vectors = Buffer::borrow(vectors.data, (count - 1) * stride + format_.row_bytes(),
                                           vectors.location.is_host(),
                                           outlast_work(device_, vectors.owner)),
                 .norms = extent->memory(),
                 .rows = count,
                 .stride = stride,
                 .padded = addresses % compute::kRowAlignment == 0},
       .extent = extent});

  options_.stream = runtime::stream_for(options_.stream, {vectors.location});
  runtime::Call call(device_, options_.stream, cancellation_);
  FaultCheck faults(call, "row");
  call.queue().encode({.source = call.input(vectors),
                       .encoding = encoding_for(format_, vectors.dtype),
                       .norms = extent->memory(),
                       .first_fault = faults.word(),
                       .first_row = added_},
                      call.context());
  if (validate) {
    faults.finish();
  }
  ready_ = call.leave();
  added_ += count;
}

SnapshotPtr Builder::finish(const Indexing& indexing) {
  compute::Graph graph = indexing.graph.memory ? move_graph(indexing.graph, *indexing.graph_device,
                                                            device_, cancellation_)
                                               : compute::Graph{};
  runtime::Call call(device_, options_.stream, cancellation_);
  call.wait(ready_);
  auto snapshot = std::make_shared<detail::Snapshot>(call, format_, stretches_);
  if (indexing.may_not_reach_all && graph.memory) {
    repair_reach(call, *snapshot->table, graph);
  }
  if (indexing.hnsw && is_due_for_linking(graph.shape.rows, snapshot->rows())) {
    graph = link_rows(call, *snapshot->table, graph, *indexing.hnsw, options_.progress);
  }
  snapshot->hnsw = indexing.hnsw;
  snapshot->graph = std::move(graph);
  snapshot->ready = call.leave();
  borrowed_ = nullptr;
  return snapshot;
}

void Builder::report(std::size_t done) const {
  if (options_.progress) {
    options_.progress("store", done, options_.total);
  }
}

void validate_adopted(const detail::Snapshot& snapshot, std::optional<Stream> stream,
                      Cancellation& cancellation) {
  const compute::RowFormat& format = snapshot.format();
  const DType dtype = compute::dtype_for(format.storage);
  for (const auto& [block, extent] : snapshot.stretches) {
    if (!extent->is_adopted()) {
      continue;
    }
    runtime::Call call(*snapshot.device, stream, cancellation);
    call.wait(snapshot.ready);
    FaultCheck faults(call, "row");
    compute::Matrix source = compute::Matrix::dense(block.vectors, dtype, block.rows, format.dim);
    source.row_stride = static_cast<std::ptrdiff_t>(block.stride);
    call.queue().encode({.source = source,
                         .encoding = encoding_for(format, dtype),
                         .norms = call.scratch<float>(block.rows),
                         .first_fault = faults.word(),
                         .first_row = block.first_row},
                        call.context());
    faults.finish();
  }
}

}  // namespace nearfield::index
