#include "index/segment/segment.h"

#include <utility>

#include "index/hnsw/graph.h"

namespace nearfield::index {

Segment::Segment(runtime::Call& call, compute::RowFormat row_format, Blocks row_blocks,
                 const std::optional<Sketching>& sketching)
    : device(&call.device()), format(std::move(row_format)), blocks(std::move(row_blocks)) {
  std::vector<compute::Block> views;
  views.reserve(blocks.size());
  for (const Block& block : blocks) {
    views.emplace_back(block.view()).first_row = std::exchange(rows, rows + block.rows());
    needs_verifying = needs_verifying || !block.is_verified();
  }
  if (sketching) {
    sketching->apply(call, format, blocks, views);
  }
  table = device->make_table(format, std::move(views), call.queue());
}

std::size_t Segment::bytes() const noexcept {
  return allocated_bytes(blocks) + table->overhead() + graph.memory.allocated() + sketch_bytes();
}

std::size_t Segment::sketch_bytes() const noexcept {
  std::size_t bytes = 0;
  for (const compute::Block& block : table->blocks()) {
    bytes += block.sketch.allocated();
  }
  return bytes;
}

SegmentPtr make_segment(compute::Device& device, const compute::RowFormat& format, Blocks blocks,
                        const std::optional<Hnsw>& hnsw, compute::Graph graph) {
  Cancellation never;
  runtime::Call call(device, std::nullopt, never);
  auto segment = std::make_shared<Segment>(call, format, std::move(blocks));
  segment->hnsw = hnsw;
  segment->graph = std::move(graph);
  call.finish();
  return segment;
}

SegmentPtr with_sketch(const Segment& segment) {
  Cancellation never;
  runtime::Call call(*segment.device, std::nullopt, never);
  call.wait(segment.ready);
  const Segment rows(call, segment.format, segment.blocks, Sketching{});
  call.finish();
  auto same = std::make_shared<Segment>(segment);
  same->table = rows.table;
  return same;
}

SegmentPtr copy_segment(const Segment& segment, compute::Device& target,
                        Cancellation& cancellation) {
  Blocks copies = copy_blocks(segment.blocks, segment.format, target, cancellation);
  return make_segment(target, segment.format, std::move(copies), segment.hnsw,
                      move_graph(segment.graph, *segment.device, target, cancellation));
}

}  // namespace nearfield::index
