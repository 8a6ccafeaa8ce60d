// An edge to a row that goes is led on to one of that row's neighbours, which keeps its direction
// and about its length. That needs no vectors. A row that would lose most of its edges is taken out
// too, and left *loose*, to be linked anew.
#include "index/hnsw/mending.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/parallel.h"
#include "index/hnsw/graph.h"
#include "runtime/registry.h"

namespace nearfield::index {
namespace {

using compute::kNoRow;

std::span<const std::uint32_t> neighbors_of(const compute::GraphView& graph, std::uint32_t layer,
                                            std::uint32_t row) {
  const std::span list(graph.list(layer, row), graph.degree(layer));
  return {list.begin(), std::ranges::find(list, kNoRow)};
}

class Mender {
 public:
  Mender(const compute::Graph& old, std::span<const std::uint32_t> kept)
      : old_(old.view()), kept_(kept), numbers_(old.shape.rows, kNoRow) {
    for (std::uint32_t row = 0; row < kept.size(); ++row) {
      numbers_[kept[row]] = row;
    }
  }

  [[nodiscard]] MendedGraph run(Cancellation& cancellation) && {
    find_loose_rows(cancellation);
    if (2 * (kept_.size() - mended_.loose.size()) <= old_.rows) {
      return {};
    }
    lay_out();
    constexpr std::size_t kRowsPerTask = 4096;
    const compute::GraphView graph = mended_.graph.view();
    parallel_for(ceil_div(kept_.size(), kRowsPerTask), thread_count(), cancellation,
                 [&](std::size_t task, std::size_t /*worker*/) {
                   const std::size_t end = std::min((task + 1) * kRowsPerTask, kept_.size());
                   for (auto row = static_cast<std::uint32_t>(task * kRowsPerTask); row < end;
                        ++row) {
                     for (std::uint32_t layer = 0; layer <= graph.level(row); ++layer) {
                       mend_list(layer, kept_[row], {graph.list(layer, row), graph.degree(layer)});
                     }
                   }
                 });
    return std::move(mended_);
  }

 private:
  [[nodiscard]] bool stays(std::uint32_t old_row) const { return numbers_[old_row] != kNoRow; }

  /// This includes a duplicate of a row that goes: it has an edge to that one, and hardly another.
  void find_loose_rows(Cancellation& cancellation) {
    for (std::uint32_t row = 0; row < kept_.size(); ++row) {
      const std::span neighbors = neighbors_of(old_, 0, kept_[row]);
      const std::size_t staying =
          std::ranges::count_if(neighbors, [&](std::uint32_t other) { return stays(other); });
      if (staying < neighbors.size() && (staying < 3 || 2 * staying < neighbors.size())) {
        mended_.loose.push_back({row, old_.level(kept_[row])});
      }
      if (row % (1U << 16) == 0) {
        cancellation.check();
      }
    }
    for (const LooseRow loose : mended_.loose) {
      numbers_[kept_[loose.row]] = kNoRow;
    }
  }

  /// Allocates the graph, in which rows keep their levels, and finds each layer's entry point.
  void lay_out() {
    std::uint32_t upper_lists = 0;
    for (const std::uint32_t row : kept_) {
      upper_lists += old_.level(row);
    }
    compute::Graph& graph = mended_.graph;
    graph = allocate_graph(runtime::cpu_device(),
                           {static_cast<std::uint32_t>(kept_.size()), old_.m, upper_lists});
    auto* starts = graph.starts().host<std::uint32_t>();
    starts[0] = 0;
    for (std::uint32_t row = 0; row < kept_.size(); ++row) {
      const std::uint32_t level = old_.level(kept_[row]);
      starts[row + 1] = starts[row] + level;
      for (; stays(kept_[row]) && graph.layers <= level; ++graph.layers) {
        const std::uint32_t entry = old_.entries[graph.layers];
        graph.entries[graph.layers] = stays(entry) ? numbers_[entry] : row;
      }
    }
  }

  void mend_list(std::uint32_t layer, std::uint32_t old_row, std::span<std::uint32_t> list) const {
    std::ranges::fill(list, kNoRow);
    if (!stays(old_row)) {
      return;
    }
    std::size_t size = 0;
    const std::span neighbors = neighbors_of(old_, layer, old_row);
    const auto is_new = [&](std::uint32_t other) {
      return stays(other) && other != old_row && std::ranges::count(neighbors, other) == 0 &&
             std::ranges::count(list.first(size), numbers_[other]) == 0;
    };
    for (const std::uint32_t neighbor : neighbors) {
      if (stays(neighbor)) {
        list[size++] = numbers_[neighbor];
        continue;
      }
      // A list starts with the closest neighbours.
      const std::span heirs = neighbors_of(old_, layer, neighbor);
      if (const auto heir = std::ranges::find_if(heirs, is_new); heir != heirs.end()) {
        list[size++] = numbers_[*heir];
      }
    }
  }

  compute::GraphView old_;
  std::span<const std::uint32_t> kept_;
  std::vector<std::uint32_t>
      numbers_;  ///< Each old row's new number; kNoRow if it goes or is loose.
  MendedGraph mended_;
};

}  // namespace

MendedGraph mend_graph(const compute::Graph& old, std::span<const std::uint32_t> kept,
                       Cancellation& cancellation) {
  const std::span linked(kept.begin(), std::ranges::lower_bound(kept, old.shape.rows));
  return linked.empty() ? MendedGraph{} : Mender(old, linked).run(cancellation);
}

}  // namespace nearfield::index
