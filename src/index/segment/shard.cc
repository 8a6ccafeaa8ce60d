#include "index/segment/shard.h"

#include <algorithm>
#include <iterator>

#include "index/arrays/results.h"
#include "index/segment/verification.h"
#include "runtime/transfer.h"

namespace nearfield::index {
namespace {

/// Views `count` rows of a block from its row `offset` on, which is the corpus's `first_row`.
ShardView view_of(const Segment& segment, const compute::Block& block, std::size_t offset,
                  std::size_t count, std::size_t first_row) {
  const compute::RowFormat& format = segment.format;
  const Location location = segment.device->location();
  const std::size_t norm_floats = format.norm_bytes() / sizeof(float);
  ShardView view{.device = segment.device->id(),
                 .first_row = first_row,
                 .vectors = MatrixView::of(
                     block.vectors.address() + offset * block.stride,
                     format.is_coded() ? DType::kU8 : compute::dtype_for(format.storage), count,
                     format.is_coded() ? format.row_bytes() : format.dim, location),
                 .padding = block.padded ? format.padded_bytes() - format.row_bytes() : 0,
                 .norms = MatrixView::of(block.norms.address<float>() + offset * norm_floats, count,
                                         norm_floats, location)};
  view.vectors.row_stride = static_cast<std::ptrdiff_t>(block.stride);
  view.vectors.owner = block.vectors.owner();
  view.norms.owner = block.norms.owner();
  return view;
}

}  // namespace

void RowMap::append(std::uint32_t first, std::uint32_t count) {
  if (!runs_.empty() && runs_.back().global + runs_.back().count == first) {
    runs_.back().count += count;
  } else if (count > 0) {
    runs_.push_back({.local = size(), .global = first, .count = count});
  }
}

std::uint32_t RowMap::to_global(std::uint32_t local) const noexcept {
  const Run& run = *std::prev(std::ranges::upper_bound(runs_, local, {}, &Run::local));
  return run.global + (local - run.local);
}

std::uint32_t RowMap::to_local(std::uint32_t global) const noexcept {
  const auto after = std::ranges::upper_bound(runs_, global, {}, &Run::global);
  if (after == runs_.begin()) {
    return compute::kNoRow;
  }
  const Run& run = *std::prev(after);
  return global - run.global < run.count ? run.local + (global - run.global) : compute::kNoRow;
}

std::vector<ShardView> view_rows(Shards shards, std::size_t first, std::size_t last) {
  std::vector<ShardView> views;
  Cancellation never;
  for (const auto& [segment, rows] : shards) {
    if (!compute::is_done(segment->ready)) {
      runtime::Call call(*segment->device, std::nullopt, never);
      call.wait(segment->ready);
      call.finish();
    }
    for (const RowMap::Run& run : rows.runs()) {
      const std::size_t shift = run.global - run.local;
      for (const compute::Block& block : segment->table->blocks()) {
        const std::size_t start = block.first_row + shift;
        const std::size_t begin = std::max({first, start, std::size_t{run.global}});
        const std::size_t end =
            std::min({last, start + block.rows, std::size_t{run.global} + run.count});
        if (begin < end) {
          verify_rows(*segment, never, begin - shift, end - shift);
          views.push_back(view_of(*segment, block, begin - start, end - begin, begin));
        }
      }
    }
  }
  std::ranges::sort(views, {}, &ShardView::first_row);
  return views;
}

std::vector<ShardView> view_rows_for_caller(Shards shards) {
  std::vector<ShardView> views = view_rows(shards);
  Cancellation never;
  for (ShardView& view : views) {
    if (!is_open_to_callers(view.vectors.location)) {
      const std::size_t padding = view.padding / size_of(view.vectors.dtype);
      view.vectors.cols += padding;
      view.vectors = runtime::download(view.vectors, Stream{}, never);
      view.vectors.cols -= padding;
      view.norms = runtime::download(view.norms, Stream{}, never);
    }
  }
  return views;
}

}  // namespace nearfield::index
