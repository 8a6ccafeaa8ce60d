// Rows keep the edges that they can, and the device makes up for the others. A row that would lose
// most of its edges is taken out too, and left *loose*, to be linked anew.
#include "index/hnsw/mending.h"

#include <algorithm>
#include <utility>

#include "index/hnsw/graph.h"
#include "runtime/registry.h"

namespace nearfield::index {
namespace {

using compute::kNoRow;

constexpr std::size_t kRowsAtOnce = std::size_t{1} << 16;

std::span<const std::uint32_t> neighbors_of(const compute::GraphView& graph, std::uint32_t layer,
                                            std::uint32_t row) {
  const std::span list(graph.list(layer, row), graph.degree(layer));
  return {list.begin(), std::ranges::find(list, kNoRow)};
}

class Mender {
 public:
  Mender(const compute::Graph& old, std::span<const std::uint32_t> kept)
      : old_graph_(old), old_(old.view()), kept_(kept), numbers_(old.shape.rows, kNoRow) {
    for (std::uint32_t row = 0; row < kept.size(); ++row) {
      numbers_[kept[row]] = row;
    }
  }

  [[nodiscard]] MendedGraph run(runtime::Call& call, const compute::RowTable& table) && {
    find_loose_rows(call.cancellation());
    if (2 * (kept_.size() - mended_.loose.size()) <= old_.rows) {
      return {};
    }
    lay_out();
    keep_curve();
    for (std::uint32_t layer = 0; layer < old_.layers; ++layer) {
      mend_layer(call, table, layer);
    }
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
      if (row % kRowsAtOnce == 0) {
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

  /// Fewer rows are no harder to search, so the recall curve still holds. It counts only the
  /// measured rows that stay, so that it is measured again once enough of them have been replaced.
  void keep_curve() {
    compute::RecallCurve& curve = mended_.graph.curve = old_graph_.curve;
    curve.rows -= static_cast<std::uint32_t>(
        std::count(numbers_.begin(), numbers_.begin() + curve.rows, kNoRow));
  }

  void mend_layer(runtime::Call& call, const compute::RowTable& table, std::uint32_t layer) const {
    const compute::GraphView graph = mended_.graph.view();
    std::vector<std::uint32_t> bereft;
    for (std::uint32_t row = 0; row < graph.rows; ++row) {
      if (graph.level(row) >= layer &&
          !keep_edges(layer, kept_[row], {graph.list(layer, row), graph.degree(layer)})) {
        bereft.push_back(row);
      }
      if (row % kRowsAtOnce == 0) {
        call.cancellation().check();
      }
    }
    const auto borrow = [](std::span<const std::uint32_t> rows) {
      return compute::Buffer::borrow(rows.data(), rows.size_bytes(), /*on_host=*/true);
    };
    for (std::size_t first = 0; first < bereft.size(); first += kRowsAtOnce) {
      const std::span rows =
          std::span(bereft).subspan(first, std::min(kRowsAtOnce, bereft.size() - first));
      call.queue().mend({.table = &table,
                         .graph = &mended_.graph,
                         .layer = layer,
                         .rows = borrow(rows),
                         .count = static_cast<std::uint32_t>(rows.size()),
                         .old_graph = &old_graph_,
                         .old_rows = borrow(kept_),
                         .new_rows = borrow(numbers_)},
                        call.context());
    }
  }

  /// Fills a row's new list with the neighbours that stay. Returns false if it needs mending.
  bool keep_edges(std::uint32_t layer, std::uint32_t old_row, std::span<std::uint32_t> list) const {
    std::ranges::fill(list, kNoRow);
    if (!stays(old_row)) {
      return true;
    }
    const std::span neighbors = neighbors_of(old_, layer, old_row);
    std::size_t size = 0;
    for (const std::uint32_t neighbor : neighbors) {
      if (stays(neighbor)) {
        list[size++] = numbers_[neighbor];
      }
    }
    return size == neighbors.size();
  }

  const compute::Graph& old_graph_;
  compute::GraphView old_;
  std::span<const std::uint32_t> kept_;
  std::vector<std::uint32_t>
      numbers_;  ///< Each old row's new number; kNoRow if it goes or is loose.
  MendedGraph mended_;
};

}  // namespace

MendedGraph mend_graph(runtime::Call& call, const compute::RowTable& table,
                       const compute::Graph& old, std::span<const std::uint32_t> kept) {
  const std::span linked(kept.begin(), std::ranges::lower_bound(kept, old.shape.rows));
  return linked.empty() ? MendedGraph{} : Mender(old, linked).run(call, table);
}

}  // namespace nearfield::index
