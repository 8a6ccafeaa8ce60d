#include "index/io/graph_file.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "base/elements.h"
#include "index/hnsw/graph.h"
#include "index/hnsw/validation.h"
#include "index/io/edges_file.h"
#include "runtime/registry.h"

namespace nearfield::index {
namespace {

using store::FrameType;

/// Returns a graph with sound levels, or an empty one.
compute::Graph read_checkpoint(store::Payload payload, const Hnsw& settings,
                               std::size_t most_rows) {
  if (payload.size() < sizeof(GraphDescription)) {
    return {};
  }
  auto [mapped, owner] = payload.take_mapped(payload.size(), 1);
  const auto description = mapped.empty() ? payload.read<GraphDescription>()
                                          : load_element<GraphDescription>(mapped.data());
  const std::size_t bytes = description.shape.bytes();
  if (!description.is_possible(settings, most_rows) ||
      payload.size() != sizeof(description) + bytes) {
    return {};
  }
  compute::Graph graph{description.shape, {}, description.layers, description.entries};
  if (mapped.empty()) {
    graph.memory = allocate_graph(runtime::cpu_device(), graph.shape).memory;
    payload.read({graph.memory.host(), bytes});
  } else {
    graph.memory =
        compute::Buffer::borrow(mapped.last(bytes).data(), bytes, true, std::move(owner));
  }
  return has_sound_levels(graph) ? graph : compute::Graph{};
}

/// Reads the last of the curves into `graph`. Returns whether that curve is possible.
bool read_curve(store::Payload payload, compute::Graph& graph) {
  if (payload.size() == 0) {
    return true;
  }
  while (!payload.at_end()) {
    graph.curve = payload.read<compute::RecallCurve>();
  }
  const auto is_falling = [](const compute::RecallCurve::Misses& misses) {
    return std::ranges::all_of(misses, [](float miss) { return miss > 0 && miss <= 1; }) &&
           std::ranges::is_sorted(misses, std::greater{});
  };
  return graph.curve.rows > 0 && graph.curve.rows <= graph.shape.rows &&
         std::ranges::all_of(graph.curve.misses, is_falling);
}

}  // namespace

bool GraphDescription::is_possible(const Hnsw& settings, std::size_t most_rows) const noexcept {
  return shape.rows > 0 && shape.rows <= most_rows && shape.m == settings.m &&
         layers <= entries.size() && shape.upper_lists / entries.size() < shape.rows;
}

void write_graph(store::FrameWriter& frames, const compute::Graph& graph) {
  if (!graph.memory) {
    frames.add(FrameType::kGraph, {});
    return;
  }
  frames.begin(FrameType::kGraph, sizeof(GraphDescription) + graph.shape.bytes());
  frames.write(store::bytes_of(GraphDescription::of(graph)));
  frames.write({graph.memory.host(), graph.shape.bytes()});
  write_curve(frames, graph);
}

void write_curve(store::FrameWriter& frames, const compute::Graph& graph) {
  if (graph.curve.rows > 0) {
    frames.add(FrameType::kRecall, store::bytes_of(graph.curve));
  }
}

compute::Graph read_graph(const store::Changes& changes, const compute::Graph& before,
                          const Hnsw& settings, std::size_t most_rows, Cancellation& cancellation) {
  const bool has_checkpoint = changes.has(FrameType::kGraph);
  try {
    compute::Graph graph =
        has_checkpoint ? read_checkpoint(changes.read(FrameType::kGraph), settings, most_rows)
                       : before;
    if (graph.memory && changes.has(FrameType::kEdges)) {
      graph = read_edges(changes.read(FrameType::kEdges), graph, settings, most_rows, cancellation);
    }
    if (graph.memory && changes.has(FrameType::kRecall) &&
        !read_curve(changes.read(FrameType::kRecall), graph)) {
      return {};
    }
    return !graph.memory || !has_checkpoint || can_be_walked(graph, cancellation)
               ? graph
               : compute::Graph{};
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kStorageError) {
      throw;
    }
    return {};
  }
}

}  // namespace nearfield::index
