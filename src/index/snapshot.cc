#include "index/snapshot.h"

#include <utility>

#include "index/graph.h"

namespace nearfield::detail {

Snapshot::Snapshot(runtime::Call& call, const compute::RowFormat& format, index::Stretches blocks)
    : device(&call.device()) {
  std::vector<compute::Block> numbered;
  numbered.reserve(blocks.size());
  extents.reserve(blocks.size());
  std::uint32_t first_row = 0;
  for (auto& [block, extent] : blocks) {
    block.first_row = std::exchange(first_row, first_row + block.rows);
    numbered.push_back(std::move(block));
    extents.push_back(std::move(extent));
  }
  table = device->make_table(format, std::move(numbered), call.queue());
}

std::size_t Snapshot::bytes() const noexcept {
  std::size_t total = table->overhead() + graph.memory.allocated();
  for (const auto& extent : extents) {
    total += extent->memory().allocated();
  }
  return total;
}

index::Stretches Snapshot::stretches() const {
  index::Stretches all;
  all.reserve(extents.size());
  for (std::size_t i = 0; i < extents.size(); ++i) {
    all.push_back({table->blocks()[i], extents[i]});
  }
  return all;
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
  Stretches copies = copy_stretches(snapshot.stretches(), snapshot.format(), target, cancellation);
  return make_snapshot(target, snapshot.format(), std::move(copies), snapshot.hnsw,
                       move_graph(snapshot.graph, *snapshot.device, target, cancellation));
}

}  // namespace nearfield::index
