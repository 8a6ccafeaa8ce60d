#include "index/snapshot.h"

#include <utility>

#include "index/graph.h"

namespace nearfield::detail {

Snapshot::Snapshot(runtime::Call& call, const compute::RowFormat& format, index::Stretches blocks)
    : device(&call.device()), stretches(std::move(blocks)) {
  std::vector<compute::Block> numbered;
  numbered.reserve(stretches.size());
  std::uint32_t first_row = 0;
  for (index::Stretch& stretch : stretches) {
    stretch.block.first_row = std::exchange(first_row, first_row + stretch.block.rows);
    numbered.push_back(stretch.block);
  }
  table = device->make_table(format, std::move(numbered), call.queue());
}

std::size_t Snapshot::bytes() const noexcept {
  return index::allocated_bytes(stretches) + table->overhead() + graph.memory.allocated();
}

}  // namespace nearfield::detail

namespace nearfield::index {

SnapshotPtr make_snapshot(compute::Device& device, const compute::RowFormat& format,
                          Stretches stretches, const std::optional<Hnsw>& hnsw,
                          compute::Graph graph) {
  Cancellation never;
  runtime::Call call(device, std::nullopt, never);
  auto snapshot = std::make_shared<detail::Snapshot>(call, format, std::move(stretches));
  snapshot->hnsw = hnsw;
  snapshot->graph = std::move(graph);
  call.finish();
  return snapshot;
}

SnapshotPtr copy_snapshot(const detail::Snapshot& snapshot, compute::Device& target,
                          Cancellation& cancellation) {
  Stretches copies = copy_stretches(snapshot.stretches, snapshot.format(), target, cancellation);
  return make_snapshot(target, snapshot.format(), std::move(copies), snapshot.hnsw,
                       move_graph(snapshot.graph, *snapshot.device, target, cancellation));
}

}  // namespace nearfield::index
