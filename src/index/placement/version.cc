#include "index/placement/version.h"

#include <atomic>
#include <span>
#include <utility>

#include "base/errors.h"
#include "index/hnsw/graph.h"
#include "runtime/registry.h"

namespace nearfield::index {
namespace {

constinit std::atomic<std::size_t> mirror_limit{kMirrorLimit};

bool deserves_mirror(const Segment& segment) {
  return segment.rows * segment.format.padded_bytes() <= mirror_limit;
}

/// A graph is copied whole, so a large one is left to lag. Walks score the rows that it lacks.
bool is_worth_copying(const compute::Graph& graph, const compute::Graph& mirrored) {
  constexpr std::size_t kSmallGraphBytes = std::size_t{16} << 20;
  const std::uint32_t lag = graph.shape.rows - mirrored.shape.rows;
  return lag > 0 && (graph.shape.bytes() <= kSmallGraphBytes || lag > graph.shape.rows / 8);
}

std::span<const Block> blocks_of(const SegmentPtr& segment) {
  return segment ? std::span(segment->blocks) : std::span<const Block>();
}

Blocks joined(std::span<const Block> first, std::span<const Block> second = {}) {
  Blocks both(first.begin(), first.end());
  both.insert(both.end(), second.begin(), second.end());
  return both;
}

}  // namespace

Version Version::split(SegmentPtr on_gpu, SegmentPtr on_host, SegmentPtr mirror) {
  Version version;
  const std::uint32_t gpu_rows = on_gpu ? on_gpu->rows : 0;
  if (on_gpu && (gpu_rows > 0 || !on_host)) {
    version.shards.push_back({std::move(on_gpu), RowMap(0, gpu_rows)});
  }
  if (on_host) {
    const std::uint32_t host_rows = on_host->rows;
    version.shards.push_back({std::move(on_host), RowMap(gpu_rows, host_rows)});
  }
  if (mirror) {
    version.mirror.push_back({std::move(mirror), RowMap(0, gpu_rows)});
  }
  return version;
}

SegmentPtr Version::on_gpu() const {
  return !shards.front().segment->device->is_cpu() ? shards.front().segment : nullptr;
}

SegmentPtr Version::on_host() const {
  return shards.back().segment->device->is_cpu() ? shards.back().segment : nullptr;
}

std::uint32_t Version::rows() const noexcept {
  std::uint32_t rows = 0;
  for (const Shard& shard : shards) {
    rows += shard.rows.size();
  }
  return rows;
}

Version Version::spilled(std::size_t bytes) const {
  if (!mirror.empty()) {
    return split(nullptr, mirror.front().segment);
  }
  Cancellation never;
  compute::Device& cpu = runtime::cpu_device();
  const Segment& source = *shards.front().segment;
  if (source.hnsw) {
    return split(nullptr, copy_segment(source, cpu, never));
  }
  const std::span blocks(source.blocks);
  std::size_t kept = blocks.size();
  while (kept > 0 && allocated_bytes(blocks.subspan(kept)) < bytes) {
    --kept;
  }
  SegmentPtr staying;
  try {
    if (kept > 0) {
      staying = make_segment(*source.device, source.format, joined(blocks.first(kept)));
    }
  } catch (const DeviceFault&) {
    kept = 0;  // There is not even room for the table of the blocks that would stay.
  }
  const Blocks copies = copy_blocks(blocks.subspan(kept), source.format, cpu, never);
  return split(std::move(staying),
               make_segment(cpu, source.format, joined(copies, blocks_of(on_host()))));
}

Version Version::returned_to(compute::Device& gpu, std::size_t room) const {
  Cancellation never;
  const SegmentPtr source = on_host();
  const std::span blocks(source->blocks);
  std::size_t count = 0;
  while (count < blocks.size() && allocated_bytes(blocks.first(count + 1)) <= room) {
    ++count;
  }
  if (!on_gpu() && count == blocks.size()) {
    return split(with_sketch(*copy_segment(*source, gpu, never)), nullptr,
                 deserves_mirror(*source) ? source : nullptr);
  }
  const Blocks copies = copy_blocks(blocks.first(count), source->format, gpu, never);
  const SegmentPtr grown = make_segment(gpu, source->format, joined(blocks_of(on_gpu()), copies));
  if (count < blocks.size()) {
    return split(grown,
                 make_segment(*source->device, source->format, joined(blocks.subspan(count))));
  }
  return split(with_sketch(*grown), nullptr, make_mirror(*grown, {}, never));
}

void set_mirror_limit(std::size_t bytes) noexcept { mirror_limit = bytes; }

SegmentPtr make_mirror(const Segment& on_gpu, compute::Graph graph, Cancellation& cancellation) {
  if (!deserves_mirror(on_gpu)) {
    return nullptr;
  }
  compute::Device& cpu = runtime::cpu_device();
  if (is_worth_copying(on_gpu.graph, graph)) {
    graph = move_graph(on_gpu.graph, *on_gpu.device, cpu, cancellation);
  }
  return make_segment(cpu, on_gpu.format,
                      copy_blocks(on_gpu.blocks, on_gpu.format, cpu, cancellation), on_gpu.hnsw,
                      std::move(graph));
}

}  // namespace nearfield::index
