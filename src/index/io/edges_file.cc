#include "index/io/edges_file.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <utility>

#include "base/parallel.h"
#include "index/hnsw/graph.h"
#include "index/hnsw/validation.h"
#include "index/io/graph_file.h"
#include "runtime/registry.h"

namespace nearfield::index {
namespace {

using compute::kNoRow;

struct EdgesHeader {
  GraphDescription description;
  std::uint32_t old_rows;
  std::uint32_t patches;
};

/// Is followed by the `count` neighbours that take the places from `first` on in one list.
struct Patch {
  std::uint32_t row;
  std::uint32_t layer : 8;
  std::uint32_t first : 12;
  std::uint32_t count : 12;
};
static_assert(sizeof(Patch) == 8 && compute::kMostDegree < 1 << 12);

void append(std::vector<std::byte>& payload, store::Bytes bytes) {
  payload.insert(payload.end(), bytes.begin(), bytes.end());
}

/// Appends a patch if the lists differ, and returns whether they do.
bool append_patch(std::vector<std::byte>& payload, std::uint32_t row, std::uint32_t layer,
                  std::span<const std::uint32_t> list, const std::uint32_t* old) {
  if (std::memcmp(list.data(), old, list.size_bytes()) == 0) {
    return false;
  }
  const auto first =
      static_cast<std::uint32_t>(std::mismatch(list.begin(), list.end(), old).first - list.begin());
  auto end = static_cast<std::uint32_t>(list.size());
  while (list[end - 1] == old[end - 1]) {
    --end;
  }
  append(payload, store::bytes_of(Patch{row, layer & 0xFF, first & 0xFFF, (end - first) & 0xFFF}));
  append(payload, std::as_bytes(list.subspan(first, end - first)));
  return true;
}

bool extends(const compute::Graph& graph, const compute::Graph& old) {
  return old.memory && graph.shape.m == old.shape.m && graph.shape.rows > old.shape.rows &&
         std::memcmp(graph.starts().host(), old.starts().host(), old.shape.starts_bytes()) == 0;
}

/// A copy of `old` in which the further rows have empty lists.
compute::Graph extended(const compute::Graph& old, const GraphDescription& description,
                        std::span<const std::uint32_t> further_starts, Cancellation& cancellation) {
  compute::Graph graph = allocate_graph(runtime::cpu_device(), description.shape);
  graph.layers = description.layers;
  graph.entries = description.entries;
  graph.curve = old.curve;
  const auto copy = [&](const compute::Buffer& to, const compute::Buffer& from) {
    constexpr std::size_t kTaskBytes = std::size_t{4} << 20;
    parallel_for(ceil_div(from.size(), kTaskBytes), thread_count(), cancellation,
                 [&](std::size_t task, std::size_t /*worker*/) {
                   const std::size_t first = task * kTaskBytes;
                   std::memcpy(to.host() + first, from.host() + first,
                               std::min(kTaskBytes, from.size() - first));
                 });
    std::memset(to.host() + from.size(), 0xFF, to.size() - from.size());
  };
  copy(graph.base(), old.base());
  copy(graph.upper(), old.upper());
  copy(graph.starts(), old.starts());
  std::ranges::copy(further_starts, graph.starts().host<std::uint32_t>() + old.shape.rows + 1);
  return graph;
}

}  // namespace

EdgeChanges::EdgeChanges(compute::Graph saved, compute::Graph graph, Cancellation& cancellation)
    : saved_(std::move(saved)), graph_(std::move(graph)) {
  if (!extends(graph_, saved_)) {
    return;
  }
  const compute::GraphView old = saved_.view();
  const compute::GraphView now = graph_.view();
  const std::vector<std::uint32_t> empty(now.degree(0), kNoRow);
  EdgesHeader header{GraphDescription::of(graph_), old.rows, 0};
  payload_.resize(sizeof(header));
  append(payload_, std::as_bytes(std::span(now.starts + old.rows + 1, now.rows - old.rows)));
  for (std::uint32_t row = 0; row < now.rows; ++row) {
    for (std::uint32_t layer = 0; layer <= now.level(row); ++layer) {
      header.patches +=
          append_patch(payload_, row, layer, {now.list(layer, row), now.degree(layer)},
                       row < old.rows ? old.list(layer, row) : empty.data())
              ? 1
              : 0;
    }
    if (payload_.size() >= graph_.shape.bytes()) {
      payload_ = {};
      return;
    }
    if (row % (1U << 16) == 0) {
      cancellation.check();
    }
  }
  std::ranges::copy(store::bytes_of(header), payload_.begin());
}

void EdgeChanges::write(store::FrameWriter& frames) const {
  if (payload_.empty()) {
    write_graph(frames, graph_);
  } else {
    frames.add(store::FrameType::kEdges, payload_);
    if (graph_.curve.rows != saved_.curve.rows) {
      write_curve(frames, graph_);
    }
  }
}

compute::Graph read_edges(store::Payload payload, const compute::Graph& graph, const Hnsw& settings,
                          std::size_t most_rows, Cancellation& cancellation) {
  // All the frames are read first, so that the graph is copied only once.
  GraphDescription last = GraphDescription::of(graph);
  std::vector<std::uint32_t> starts;
  std::vector<Patch> patches;
  std::vector<std::uint32_t> neighbors;
  const auto read_more = [&](std::vector<std::uint32_t>& words, std::size_t count) {
    words.resize(words.size() + count);
    payload.read(std::as_writable_bytes(std::span(words).last(count)));
  };
  while (!payload.at_end()) {
    const auto [next, old_rows, count] = payload.read<EdgesHeader>();
    if (!next.is_possible(settings, most_rows) || old_rows != last.shape.rows ||
        next.shape.rows < old_rows || next.shape.upper_lists < last.shape.upper_lists ||
        next.layers < last.layers) {
      return {};
    }
    read_more(starts, next.shape.rows - old_rows);
    for (std::uint32_t i = 0; i < count; ++i) {
      read_more(neighbors, patches.emplace_back(payload.read<Patch>()).count);
    }
    last = next;
  }
  if (last.shape.rows == graph.shape.rows) {
    return graph;
  }

  compute::Graph result = extended(graph, last, starts, cancellation);
  if (!has_sound_levels(result)) {
    return {};
  }
  const compute::GraphView view = result.view();
  std::vector<bool> is_changed(graph.shape.rows);
  is_changed.resize(view.rows, true);
  const std::uint32_t* next = neighbors.data();
  for (const Patch patch : patches) {
    if (patch.row >= view.rows || patch.layer > view.level(patch.row) ||
        std::uint32_t{patch.first} + patch.count > view.degree(patch.layer)) {
      return {};
    }
    std::copy_n(next, patch.count, view.list(patch.layer, patch.row) + patch.first);
    next += patch.count;
    is_changed[patch.row] = true;
  }
  for (std::uint32_t row = 0; row < view.rows; ++row) {
    if (is_changed[row] && !has_sound_lists(view, row)) {
      return {};
    }
  }
  return result;
}

}  // namespace nearfield::index
