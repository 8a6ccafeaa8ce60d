#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "backends/cpu/graph/beam.h"
#include "backends/cpu/graph/ranker.h"
#include "backends/cpu/graph/sketch_ranker.h"
#include "backends/cpu/graph/visited.h"
#include "compute/graph_operations.h"

namespace nearfield::cpu {

/// Which rows may be one walk's results.
struct Eligible {
  const std::uint32_t* mask = nullptr;
  std::optional<std::span<const std::uint32_t>> allowed{};
  std::span<const std::uint32_t> excluded{};

  [[nodiscard]] bool operator()(std::uint32_t row) const noexcept {
    return compute::passes(mask, row) && (!allowed || std::ranges::binary_search(*allowed, row)) &&
           !std::ranges::binary_search(excluded, row);
  }
};

/// Where a walk has got to in the upper layers.
struct Descent {
  std::array<compute::Key, compute::kGuideWidth> best{};  ///< Padded with kNoKey.
  /// A sort key made from the best row of each layer, so that similar targets sort together.
  std::uint64_t route = 0;
  compute::Precision precision = compute::Precision::kDirect;  ///< That of the keys in `best`.
};

/// One thread's walks on a graph, as compute::WalkArgs describes them. It allocates nothing.
///
/// A walk for a query uses the table's sketch, if it has one, as compute::SketchWalk says.
class Walker {
 public:
  struct Limits {
    std::uint32_t ef = 0;
    std::uint32_t budget = 0;      ///< The visit budget: the most rows that a search may score.
    std::uint32_t ineligible = 0;  ///< The most rows that are ineligible in any one search.
    std::uint32_t patience = UINT32_MAX;  ///< The visit budget in the base until the beam is full.
    std::uint32_t k = 0;  ///< The results that a query needs, from 1 to `ef`. Else 0.
  };

  [[nodiscard]] static std::size_t bytes_for(const compute::RowTable& table,
                                             const compute::Graph& graph, const Limits& limits);

  /// `memory` has bytes_for(table, graph, limits) bytes, and is aligned to kCacheLine.
  Walker(const compute::RowTable& table, const compute::Graph& graph, const Limits& limits,
         std::byte* memory);

  /// Call one of these two before each walk.
  void aim_at_query(const float* query) noexcept;
  void aim_at_row(std::uint32_t row) noexcept;

  /// Walks the layers from the top one down to `lowest`.
  [[nodiscard]] Descent descend(std::uint32_t lowest) noexcept;

  /// Walks one more layer with a beam of the full width, which is left with direct keys. Returns
  /// false if it ran out of budget.
  [[nodiscard]] bool search(std::uint32_t layer, const Descent& descent,
                            const Eligible& eligible) noexcept;

  /// Offers the beam the rows that are not in the graph.
  void add_unlinked(const Eligible& eligible) noexcept;

  [[nodiscard]] std::span<const compute::Key> best() const noexcept { return beam_.keys(); }

 private:
  struct Layout;

  /// A walk's part in one layer.
  struct Leg {
    std::uint32_t layer;
    bool is_guide;  ///< Whether the layer only guides the walk to a lower one.
    const Descent& start;
    const Eligible& eligible;
  };

  Walker(const compute::RowTable& table, const compute::Graph& graph, const Limits& limits,
         std::byte* memory, const Layout& layout);

  enum class Ending : std::uint8_t { kDone, kOverBudget, kStranded };

  [[nodiscard]] Ending walk(const Leg& leg) noexcept;
  void reset_beam(const Leg& leg) noexcept;

  /// For a beam of estimates: returns whether they are precise enough, and drops needless keys.
  [[nodiscard]] bool review_beam(const Leg& leg) noexcept;
  /// Whether a beam that has just been ranked again is stranded, as compute::SketchWalk defines it.
  [[nodiscard]] bool is_stranded(const Leg& leg) const noexcept;
  /// Moves on to the next precision, and refills the beam with the first `count` of `beam_rows_`.
  void raise_precision(const Leg& leg, std::size_t count) noexcept;
  /// Raises the precision, and forgets all visits but those to the beam's rows.
  void start_again(const Leg& leg) noexcept;

  /// Returns the keys of `rows` at the current precision. Those that miss the beam may be left out.
  [[nodiscard]] std::span<const compute::Key> rank(std::span<const std::uint32_t> rows) noexcept;
  /// Ranks and offers the rows of an adjacency list that have not been visited.
  void visit(std::span<const std::uint32_t> list, const Leg& leg) noexcept;
  void offer(std::span<const compute::Key> keys, const Leg& leg) noexcept;
  /// Returns the next row to expand, or kNoRow.
  [[nodiscard]] std::uint32_t take_parent() noexcept;

  compute::GraphView graph_;
  std::uint32_t table_rows_;
  Limits limits_;
  bool has_sketch_;
  compute::Precision precision_ = compute::Precision::kDirect;
  Ranker ranker_;
  SketchRanker sketch_ranker_;
  Visited visited_;
  Beam beam_;
  std::uint32_t* beam_rows_;
  /// A heap of the ineligible rows that are waiting to be expanded.
  compute::Key* detours_;
  std::size_t detour_count_ = 0;
};

}  // namespace nearfield::cpu
