#include "index/hnsw/validation.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <iterator>
#include <span>
#include <vector>

#include "base/parallel.h"

namespace nearfield::index {
namespace {

bool has_sound_list(const compute::GraphView& graph, std::uint32_t layer, std::uint32_t row) {
  const std::span list(graph.list(layer, row), graph.degree(layer));
  // Most repeats are ruled out by a Bloom filter, which spares comparing every pair.
  std::array<std::uint64_t, 16> seen{};
  std::size_t size = 0;
  for (; size < list.size() && list[size] != compute::kNoRow; ++size) {
    const std::uint32_t other = list[size];
    std::uint64_t& word = seen[other / 64 % seen.size()];
    const std::uint64_t bit = std::uint64_t{1} << other % 64;
    if (other >= graph.rows || other == row || (layer > 0 && graph.level(other) < layer) ||
        ((word & bit) != 0 && std::ranges::count(list.first(size), other) > 0)) {
      return false;
    }
    word |= bit;
  }
  return std::ranges::count(list.subspan(size), compute::kNoRow) == std::ssize(list.subspan(size));
}

/// Whether the base layer's entry point reaches every row. The lists must be sound.
bool reaches_every_row(const compute::GraphView& graph, Cancellation& cancellation) {
  constexpr std::uint32_t kRowsPerCheck = 1U << 14;
  std::vector<std::uint8_t> is_reached(std::size_t{graph.rows} + 1);  // The last is for padding.
  std::vector<bool> is_followed(graph.rows);
  std::vector<std::uint32_t> due;
  std::size_t followed = 0;
  is_reached[graph.entries[0]] = 1;
  // Sweeps read the lists in order, and without a branch. They leave little to the last one, which
  // alone goes back for the rows that it has passed.
  for (const bool goes_back : {false, false, true}) {
    for (std::uint32_t swept = 0; swept < graph.rows; ++swept) {
      due.assign(is_reached[swept] != 0 && !is_followed[swept] ? 1 : 0, swept);
      while (!due.empty()) {
        const std::span list(graph.list(0, due.back()), graph.degree(0));
        is_followed[due.back()] = true;
        due.pop_back();
        if (goes_back) {
          std::ranges::copy_if(list, std::back_inserter(due), [&](std::uint32_t other) {
            return other < swept && is_reached[other] == 0;
          });
        }
        std::uint8_t* const marks = is_reached.data();
        const std::uint32_t rows = graph.rows;
        for (const std::uint32_t other : list) {
          marks[std::min(other, rows)] = 1;
        }
        if (++followed % kRowsPerCheck == 0) {
          cancellation.check();
        }
      }
    }
  }
  return followed == graph.rows;
}

}  // namespace

bool has_sound_levels(const compute::Graph& whole) {
  const compute::GraphView graph = whole.view();
  if (graph.layers == 0 || graph.starts[0] != 0 ||
      graph.starts[graph.rows] != whole.shape.upper_lists ||
      !std::ranges::is_sorted(std::span(graph.starts, std::size_t{graph.rows} + 1))) {
    return false;
  }
  for (std::uint32_t layer = 0; layer < graph.layers; ++layer) {
    if (graph.entries[layer] >= graph.rows || graph.level(graph.entries[layer]) < layer) {
      return false;
    }
  }
  return true;
}

bool has_sound_lists(const compute::GraphView& graph, std::uint32_t row) {
  bool is_sound = graph.level(row) < graph.layers;
  for (std::uint32_t layer = 0; is_sound && layer <= graph.level(row); ++layer) {
    is_sound = has_sound_list(graph, layer, row);
  }
  return is_sound;
}

bool can_be_walked(const compute::Graph& whole, Cancellation& cancellation) {
  const compute::GraphView graph = whole.view();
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

}  // namespace nearfield::index
