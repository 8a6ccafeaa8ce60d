#include "index/io/graph_file.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <span>
#include <vector>

#include "base/elements.h"
#include "base/parallel.h"
#include "index/hnsw/graph.h"
#include "runtime/registry.h"

namespace nearfield::index {
namespace {

struct GraphDescription {
  std::uint32_t rows;
  std::uint32_t m;
  std::uint32_t upper_lists;
  std::uint32_t layers;
  std::array<std::uint32_t, 16> entries;
};

/// Whether a neighbour list has only other rows of its layer, each once, and then only padding.
bool has_sound_list(const compute::GraphView& graph, std::uint32_t layer, std::uint32_t row) {
  const std::span list(graph.list(layer, row), graph.degree(layer));
  const auto padding = std::ranges::find(list, compute::kNoRow);
  const auto is_sound = [&](std::uint32_t other) {
    return other < graph.rows && other != row && (layer == 0 || graph.level(other) >= layer) &&
           std::count(list.begin(), padding, other) == 1;
  };
  return std::all_of(list.begin(), padding, is_sound) &&
         std::count(padding, list.end(), compute::kNoRow) == list.end() - padding;
}

bool has_sound_lists(const compute::GraphView& graph, std::uint32_t row) {
  bool is_sound = graph.level(row) < graph.layers;
  for (std::uint32_t layer = 0; is_sound && layer <= graph.level(row); ++layer) {
    is_sound = has_sound_list(graph, layer, row);
  }
  return is_sound;
}

/// Whether the base layer's entry point reaches every row. Sweeps the rows in order, which reads
/// the lists sequentially, and stacks only those that it reaches after it has passed them.
bool reaches_every_row(const compute::GraphView& graph, Cancellation& cancellation) {
  constexpr std::size_t kRowsPerCheck = std::size_t{1} << 14;
  std::vector<bool> is_reached(graph.rows);
  std::vector<std::uint32_t> due;
  std::size_t followed = 0;
  is_reached[graph.entries[0]] = true;
  for (std::uint32_t swept = 0; swept < graph.rows; ++swept) {
    due.assign(is_reached[swept] ? 1 : 0, swept);
    while (!due.empty()) {
      const std::span list(graph.list(0, due.back()), graph.degree(0));
      due.pop_back();
      for (const std::uint32_t other : list) {
        if (other != compute::kNoRow && !is_reached[other]) {
          is_reached[other] = true;
          due.insert(due.end(), other < swept ? 1 : 0, other);
        }
      }
      if (++followed % kRowsPerCheck == 0) {
        cancellation.check();
      }
    }
  }
  return followed == graph.rows;
}

/// Checks all that compute::Graph promises, since a crafted file can have right checksums.
bool can_be_walked(const compute::Graph& whole, Cancellation& cancellation) {
  const compute::GraphView graph = whole.view();
  const std::span starts(graph.starts, std::size_t{graph.rows} + 1);
  if (starts.back() != whole.shape.upper_lists || !std::ranges::is_sorted(starts)) {
    return false;
  }
  for (std::uint32_t layer = 0; layer < graph.layers; ++layer) {
    if (graph.entries[layer] >= graph.rows || graph.level(graph.entries[layer]) < layer) {
      return false;
    }
  }
  constexpr std::size_t kRowsPerTask = std::size_t{1} << 14;
  std::atomic<bool> is_sound = true;
  parallel_for(ceil_div<std::size_t>(graph.rows, kRowsPerTask), thread_count(), cancellation,
               [&](std::size_t task, std::size_t /*worker*/) {
                 const std::size_t end =
                     std::min<std::size_t>((task + 1) * kRowsPerTask, graph.rows);
                 for (std::size_t row = task * kRowsPerTask; row < end; ++row) {
                   if (!has_sound_lists(graph, static_cast<std::uint32_t>(row))) {
                     is_sound = false;
                   }
                 }
               });
  return is_sound && reaches_every_row(graph, cancellation);
}

}  // namespace

void write_graph(store::FrameWriter& frames, const compute::Graph& graph) {
  if (!graph.memory) {
    frames.add(store::FrameType::kGraph, {});
    return;
  }
  const GraphDescription description{graph.shape.rows, graph.shape.m, graph.shape.upper_lists,
                                     graph.layers, graph.entries};
  frames.begin(store::FrameType::kGraph, sizeof(description) + graph.shape.bytes());
  frames.write(store::bytes_of(description));
  frames.write({graph.memory.host(), graph.shape.bytes()});
}

compute::Graph read_graph(const store::Changes& changes, const Hnsw& settings,
                          std::size_t most_rows, Cancellation& cancellation) {
  compute::Graph graph;
  try {
    store::Payload payload = changes.read(store::FrameType::kGraph);
    if (payload.at_end()) {
      return {};
    }
    const auto [rows, m, upper_lists, layers, entries] = payload.read<GraphDescription>();
    const compute::GraphShape shape{rows, m, upper_lists};
    if (rows == 0 || rows > most_rows || m != settings.m || layers > entries.size() ||
        payload.size() != sizeof(GraphDescription) + shape.bytes()) {
      return {};
    }
    graph = allocate_graph(runtime::cpu_device(), shape);
    graph.layers = layers;
    graph.entries = entries;
    payload.read({graph.memory.host(), shape.bytes()});
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kStorageError) {
      throw;
    }
    return {};
  }
  return can_be_walked(graph, cancellation) ? graph : compute::Graph{};
}

}  // namespace nearfield::index
