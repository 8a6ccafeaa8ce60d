#include "index/managed_builder.h"

#include <algorithm>
#include <utility>

#include "index/graph.h"
#include "runtime/registry.h"
#include "runtime/statistics.h"

namespace nearfield::index {
namespace {

/// Rows move by the block, so none is more than this share of the GPU's memory.
constexpr std::size_t kLeastBlocks = 16;
constexpr std::size_t kSmallestBlockBytes = std::size_t{16} << 10;

/// A graph is copied whole. A large one is left to lag, and walks score the rows that it lacks.
bool is_worth_copying(const compute::Graph& graph, const compute::Graph& mirrored) {
  constexpr std::size_t kSmallGraphBytes = std::size_t{16} << 20;
  const std::uint32_t lag = graph.shape.rows - mirrored.shape.rows;
  return lag > 0 && (graph.shape.bytes() <= kSmallGraphBytes || lag > graph.shape.rows / 8);
}

}  // namespace

ManagedBuilder::ManagedBuilder(compute::Device& gpu, compute::RowFormat format,
                               const Arrangement& base, Builder::Options options,
                               Cancellation& cancellation)
    : gpu_(gpu),
      format_(std::move(format)),
      options_(std::move(options)),
      cancellation_(cancellation) {
  const bool is_in_use = runtime::Health(gpu).is_in_use();
  if (is_in_use) {
    options_.most_block_bytes =
        std::max(gpu.allocator().capacity() / kLeastBlocks, kSmallestBlockBytes);
  }
  SnapshotPtr on_gpu;
  SnapshotPtr on_host;
  old_mirror_ = base.mirror.empty() ? nullptr : base.mirror.front().snapshot;
  if (old_mirror_ && !is_in_use) {
    on_host = old_mirror_;
  } else if (!base.pieces.empty()) {
    on_gpu = base.on_gpu();
    on_host = base.on_host();
  }
  graph_source_ = on_gpu ? on_gpu : on_host;
  if (on_gpu || (is_in_use && !on_host)) {
    Builder::Options sparing = options_;
    sparing.leaves_room = true;
    on_gpu_.emplace(gpu, format_, on_gpu.get(), options_.total, std::move(sparing), cancellation);
  }
  if (on_host || !on_gpu_) {
    start_host(on_host.get(), 0);
  }
}

void ManagedBuilder::start_host(const detail::Snapshot* base, std::size_t added) {
  on_host_.emplace(runtime::cpu_device(), format_, base,
                   options_.total - std::min(added, options_.total), options_, cancellation_);
}

void ManagedBuilder::leave_gpu(const Stretches& stored, std::size_t added) {
  const Stretches copies = salvage(
      gpu_, [&] { return copy_stretches(stored, format_, runtime::cpu_device(), cancellation_); });
  runtime::routing_counts(gpu_).spilled_bytes += allocated_bytes(stored);
  if (!on_host_) {
    start_host(nullptr, added);
  }
  on_host_->prepend(copies);
  on_gpu_.reset();
}

void ManagedBuilder::fall_back(const DeviceFault& fault, const Stretches& stored,
                               std::size_t added) {
  runtime::Health(gpu_).failed(fault);
  ++runtime::routing_counts(gpu_).fallbacks;
  leave_gpu(stored, added);
}

void ManagedBuilder::append(const MatrixView& vectors, std::size_t number) {
  std::size_t done = 0;
  if (on_gpu_ && !on_host_) {
    const Stretches stored = on_gpu_->stretches();
    try {
      done = on_gpu_->append(vectors, number);
    } catch (const DeviceFault& fault) {
      fall_back(fault, stored, number);
    }
  }
  if (done < vectors.rows) {
    if (!on_host_) {
      start_host(nullptr, number + done);
    }
    on_host_->append(vectors.slice(done, vectors.rows - done), number + done);
  }
}

SnapshotPtr ManagedBuilder::mirror_of(const detail::Snapshot& snapshot, bool keeps_graph) const {
  compute::Device& cpu = runtime::cpu_device();
  compute::Graph graph = keeps_graph && old_mirror_ ? old_mirror_->graph : compute::Graph{};
  if (is_worth_copying(snapshot.graph, graph)) {
    graph = move_graph(snapshot.graph, gpu_, cpu, cancellation_);
  }
  return make_snapshot(cpu, format_,
                       copy_stretches(snapshot.stretches(), format_, cpu, cancellation_),
                       snapshot.hnsw, std::move(graph));
}

Arrangement ManagedBuilder::finish(Indexing indexing) {
  if (on_gpu_ && on_host_ && (indexing.hnsw || on_gpu_->stretches().empty())) {
    leave_gpu(on_gpu_->stretches(), options_.total);
  }
  SnapshotPtr first;
  if (on_gpu_) {
    const Stretches stored = on_gpu_->stretches();
    try {
      first = on_gpu_->finish(indexing);
      const bool keeps_graph =
          graph_source_ && indexing.graph.memory.owner() == graph_source_->graph.memory.owner();
      if (!on_host_) {
        return Arrangement::managed(
            first, nullptr, deserves_mirror(*first) ? mirror_of(*first, keeps_graph) : nullptr);
      }
    } catch (const DeviceFault& fault) {
      first = nullptr;
      fall_back(fault, stored, options_.total);
    }
  }
  if (indexing.graph.memory) {
    indexing.graph = salvage(gpu_, [&] {
      return move_graph(indexing.graph, *indexing.graph_device, runtime::cpu_device(),
                        cancellation_);
    });
    indexing.graph_device = &runtime::cpu_device();
  }
  return Arrangement::managed(first, on_host_.value().finish(indexing));
}

}  // namespace nearfield::index
