#include "backends/cpu/graph/walker.h"

#include <limits>
#include <utility>

namespace nearfield::cpu {

using compute::Key;

/// Where a walker's arrays start in its memory.
struct Walker::Layout {
  Layout(const compute::RowTable& table, const compute::Graph& graph, const Limits& limits) {
    const std::size_t width = std::max(limits.ef, compute::kGuideWidth);
    // The last step may exceed the budget by one adjacency list.
    const std::size_t scored = std::size_t{limits.budget} + compute::kMostDegree;
    target = add(table.format().target_stride() * sizeof(float));
    keys = add(width * sizeof(Key));
    waiting = add(width * sizeof(bool));
    visited = add(Visited::words_for(graph.shape.rows) * sizeof(std::uint32_t));
    detours = add(std::min<std::size_t>(limits.ineligible, scored) * sizeof(Key));
  }

  std::size_t add(std::size_t bytes) {
    return std::exchange(size, size + round_up(bytes, kCacheLine));
  }

  std::size_t size = 0;
  std::size_t target;
  std::size_t keys;
  std::size_t waiting;
  std::size_t visited;
  std::size_t detours;
};

std::size_t Walker::bytes_for(const compute::RowTable& table, const compute::Graph& graph,
                              const Limits& limits) {
  return Layout(table, graph, limits).size;
}

Walker::Walker(const compute::RowTable& table, const compute::Graph& graph, const Limits& limits,
               std::byte* memory)
    : Walker(table, graph, limits, memory, Layout(table, graph, limits)) {}

Walker::Walker(const compute::RowTable& table, const compute::Graph& graph, const Limits& limits,
               std::byte* memory, const Layout& layout)
    : graph_(graph.view()),
      table_rows_(table.rows()),
      limits_(limits),
      ranker_(table, reinterpret_cast<float*>(memory + layout.target)),
      visited_(reinterpret_cast<std::uint32_t*>(memory + layout.visited), graph.shape.rows),
      beam_(reinterpret_cast<Key*>(memory + layout.keys),
            reinterpret_cast<bool*>(memory + layout.waiting)),
      detours_(reinterpret_cast<Key*>(memory + layout.detours)) {}

Descent Walker::descend(std::uint32_t lowest) noexcept {
  Descent descent;
  // Clear only once: a row that one layer rejects would be rejected again, as the beam only
  // improves.
  visited_.clear();
  for (std::uint32_t layer = graph_.layers; layer-- > lowest;) {
    beam_.reset(compute::kGuideWidth);
    static_cast<void>(walk_layer(layer, descent, {}, std::numeric_limits<std::size_t>::max()));
    std::ranges::copy(beam_.keys(), descent.best.begin());
    descent.route = descent.route << 16 | (compute::row_of(descent.best[0]) & 0xFFFFU);
  }
  return descent;
}

bool Walker::search(std::uint32_t layer, const Descent& descent,
                    const Eligible& eligible) noexcept {
  visited_.clear();
  beam_.reset(limits_.ef);
  return layer >= graph_.layers || walk_layer(layer, descent, eligible, limits_.budget);
}

bool Walker::walk_layer(std::uint32_t layer, const Descent& start, const Eligible& eligible,
                        std::size_t budget) noexcept {
  detour_count_ = 0;
  for (const Key key : start.best) {
    if (key != compute::kNoKey) {
      visited_.meet(std::array{compute::row_of(key)});
      offer({&key, 1}, layer, eligible);
    }
  }
  std::span<const std::uint32_t> list(&graph_.entries[layer], 1);
  while (true) {
    offer(ranker_.rank(visited_.meet(list)), layer, eligible);
    const std::uint32_t parent = take_parent();
    const bool is_starved =
        layer == 0 && visited_.size() > limits_.patience && beam_.bound() == compute::kNoKey;
    if (parent == compute::kNoRow || visited_.size() > budget || is_starved) {
      return parent == compute::kNoRow;
    }
    list = {graph_.list(layer, parent), graph_.degree(layer)};
  }
}

void Walker::offer(std::span<const Key> keys, std::uint32_t layer,
                   const Eligible& eligible) noexcept {
  for (const Key key : keys) {
    if (key <= beam_.bound()) {
      continue;
    }
    const std::uint32_t row = compute::row_of(key);
    const std::uint32_t* list = graph_.list(layer, row);
    __builtin_prefetch(list);
    __builtin_prefetch(list + graph_.degree(layer) - 1);
    if (eligible(row)) {
      beam_.insert(key);
    } else {
      detours_[detour_count_++] = key;
      std::push_heap(detours_, detours_ + detour_count_);
    }
  }
}

std::uint32_t Walker::take_parent() noexcept {
  const Key next = beam_.next();
  if (detour_count_ > 0 && detours_[0] > std::max(next, beam_.bound())) {
    std::pop_heap(detours_, detours_ + detour_count_);
    return compute::row_of(detours_[--detour_count_]);
  }
  if (next != compute::kNoKey) {
    beam_.advance();
  }
  return compute::row_of(next);
}

void Walker::add_unlinked(const Eligible& eligible) noexcept {
  constexpr std::size_t kAtOnce = 32;
  std::array<std::uint32_t, kAtOnce> rows;
  for (std::uint32_t row = graph_.rows; row < table_rows_;) {
    std::size_t count = 0;
    for (; row < table_rows_ && count < kAtOnce; ++row) {
      rows[count] = row;
      count += static_cast<std::size_t>(eligible(row));
    }
    for (const Key key : ranker_.rank(std::span(rows).first(count))) {
      if (key > beam_.bound()) {
        beam_.insert(key);
      }
    }
  }
}

}  // namespace nearfield::cpu
