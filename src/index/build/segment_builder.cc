#include "index/build/segment_builder.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "index/arrays/checks.h"
#include "index/build/adoption.h"
#include "index/hnsw/calibration.h"
#include "index/hnsw/graph.h"
#include "index/hnsw/repair.h"
#include "index/segment/packing.h"
#include "runtime/pressure.h"
#include "runtime/transfer.h"

namespace nearfield::index {

using compute::Buffer;

SegmentBuilder::SegmentBuilder(compute::Device& device, compute::RowFormat format,
                               const Segment* base, const Options& options,
                               Cancellation& cancellation)
    : device_(device), format_(std::move(format)), options_(options), cancellation_(cancellation) {
  if (base != nullptr) {
    blocks_ = base->blocks;
    ready_ = base->ready;
    base_table_ = base->table;
    base_rows_ = base->rows;
  }
}

SegmentBuilder::~SegmentBuilder() {
  if (borrowed_) {
    borrowed_->reclaim();  // Otherwise each failed append would cost the next one a new block.
  }
}

std::size_t SegmentBuilder::append(const MatrixView& vectors, std::size_t input_row,
                                   const Report& report) {
  std::vector<std::pair<compute::Block, std::uint32_t>> claims;
  for (std::size_t left = vectors.rows; left > 0;) {
    const std::uint32_t count = grow(left);
    if (count == 0) {
      break;
    }
    claims.emplace_back(blocks_.back().view(), count);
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
    fill(call, block, source.slice(done, count), input_row + done, report);
    done += count;
    if (report) {
      report(input_row + done);
    }
  }
  return done;
}

void SegmentBuilder::adopt(compute::Block block, std::span<const compute::Factors> factors,
                           RowVerifier verifier, std::size_t input_row) {
  block.first_row = static_cast<std::uint32_t>(input_row);
  const compute::Block& view =
      blocks_.emplace_back(device_, format_, std::move(block), std::move(verifier)).view();
  if (format_.is_coded()) {
    adopt_codes(format_, view, factors);
  } else if (blocks_.back().is_verified()) {
    runtime::Call call(device_, options_.stream, cancellation_);
    compute_norms(call, format_, view, view.norms, /*validate=*/true);
  }
  added_ += view.rows;
}

void SegmentBuilder::prepend(const Blocks& blocks) {
  blocks_.insert(blocks_.begin(), blocks.begin(), blocks.end());
  for (const Block& block : blocks) {
    base_rows_ += block.rows();
  }
}

std::uint32_t SegmentBuilder::grow(std::size_t wanted) {
  const std::size_t coming = options_.expected_rows - std::min(options_.expected_rows, added_);
  do {
    if (blocks_.empty()) {
      continue;
    }
    Block before = blocks_.back();
    if (const std::uint32_t count = blocks_.back().grow(wanted); count > 0) {
      if (added_ == 0 && before.rows() > 0) {
        borrowed_ = std::move(before);
      }
      added_ += count;
      return count;
    }
  } while (add_block(std::max(wanted, coming)));
  return 0;
}

bool SegmentBuilder::add_block(std::size_t wanted) {
  const std::size_t rows = base_rows_ + added_;
  const std::size_t row_bytes = block_bytes(format_, 1);
  // Blocks double, which keeps them few, until they are an eighth of the rows, which bounds the
  // spare capacity. A segment that is built in one go gets none.
  const bool is_final = options_.expected_rows > added_ && base_rows_ == 0;
  const std::size_t last_rows =
      blocks_.empty() || is_final || blocks_.back().is_adopted() ? 0 : blocks_.back().rows();
  const std::size_t megabyte_rows = (std::size_t{1} << 20) / format_.padded_bytes();
  const std::size_t growth_rows = std::min(2 * last_rows, std::max(rows / 8, megabyte_rows));
  // However small the GPU, the rows that overflow to the host are cut into about 64 blocks at most.
  const std::size_t least_rows = options_.leaves_room ? 1 : (rows + wanted) / 64 + 1;
  const std::size_t capacity =
      std::min({std::max(wanted, growth_rows), most_block_rows(format_),
                device_.largest_allocation() / 2 / row_bytes + 1,
                std::max(options_.most_block_bytes / row_bytes, least_rows)});
  const std::size_t bytes = compute::Allocator::rounded(capacity * row_bytes);
  if (options_.leaves_room && !runtime::make_room(device_, bytes + runtime::headroom(device_))) {
    return false;
  }
  blocks_.emplace_back(device_, format_, static_cast<std::uint32_t>(capacity));
  return true;
}

void SegmentBuilder::fill(runtime::Call& call, const compute::Block& block,
                          const MatrixView& source, std::size_t input_row, const Report& report) {
  const std::size_t offset = block.rows - source.rows;
  if (format_.is_coded() && options_.were_stored) {
    unpack_codes(call, format_, source, input_row, block, offset);
    return;
  }
  const DType given_as = options_.were_stored ? compute::dtype_for(format_.storage) : source.dtype;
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
  RowCheck check(call);

  // Double buffering: the host fills one half of the pinned memory while the device reads the
  // other.
  for (std::size_t first = 0; first < source.rows; first += part_rows) {
    call.cancellation().check();
    const MatrixView part = source.slice(first, std::min(part_rows, source.rows - first));
    Buffer staged;
    if (uploads) {
      staged = pinned.slice(first / part_rows % 2 * upload_bytes, part.rows * row_bytes);
      runtime::pack(call.to_host(part), staged.host(), call.cancellation());
    }
    if (first > 0) {
      check.finish();
      if (report) {
        report(input_row + first);
      }
    }
    if (lands) {
      call.queue().copy(landing, staged);
      staged = landing;
    }
    encode(call,
           {.source = uploads ? compute::Matrix::dense(staged, part.dtype, part.rows, part.cols)
                              : call.input(part),
            .encoding = encoding_for(format_, given_as, options_.will_be_quantized),
            .vectors = block.vectors.from((offset + first) * block.stride),
            .stride = block.stride,
            .norms = block.norms.from((offset + first) * format_.norm_bytes()),
            .first_defect = check.word(),
            .first_row = input_row + first});
  }
  check.finish();
}

// To be quantized, rows are first validated and converted into scratch, a few at a time.
void SegmentBuilder::encode(runtime::Call& call, compute::EncodeArgs args) {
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

SegmentPtr SegmentBuilder::finish(const std::optional<Hnsw>& hnsw, const SeedGraph& seed,
                                  const Progress& progress) {
  compute::Graph graph = seed.graph.memory
                             ? move_graph(seed.graph, *seed.device, device_, cancellation_)
                             : compute::Graph{};
  runtime::Call call(device_, options_.stream, cancellation_);
  call.wait(ready_);
  const std::size_t rows = base_rows_ + added_;
  const bool links = hnsw && (seed.loose || links_now(options_.linking, graph.shape.rows,
                                                      static_cast<std::uint32_t>(rows)));
  const Sketching sketching{.base = std::move(base_table_),
                            .reserved_bytes = hnsw ? expected_graph_bytes(rows, *hnsw) +
                                                         linking_scratch(rows, *hnsw) +
                                                         calibration_scratch(rows, format_.dim)
                                                   : 0,
                            .linked_rows = links ? rows : graph.shape.rows};
  auto segment = std::make_shared<Segment>(call, format_, std::move(blocks_), sketching);
  if (seed.is_foreign && graph.memory) {
    repair_reach(call, *segment->table, graph);
  }
  if (links) {
    graph = link_rows(call, *segment->table, graph,
                      seed.loose ? *seed.loose : std::span<const LooseRow>(), *hnsw, progress);
  }
  if (hnsw && is_calibration_due(graph)) {
    graph.curve = calibrate(call, *segment->table, graph, *hnsw,
                            {.is_shared = graph.memory.owner() == seed.graph.memory.owner()});
  }
  segment->hnsw = hnsw;
  segment->graph = std::move(graph);
  segment->ready = call.leave();
  borrowed_.reset();
  return segment;
}

}  // namespace nearfield::index
