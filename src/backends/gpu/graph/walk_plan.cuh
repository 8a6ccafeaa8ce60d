// How many threads a walk gets, how long its steps are, and where its state is in shared memory.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "backends/gpu/graph/beam.cuh"
#include "backends/gpu/graph/ranker.cuh"
#include "backends/gpu/graph/visited.cuh"
#include "compute/graph_operations.h"
#include "compute/sketch_walk.h"

namespace nearfield::gpu {

inline constexpr std::uint32_t kMostParents = 16;
inline constexpr std::uint32_t kMostWalkThreads = 512;

/// The state that a walk's warps share.
struct alignas(Piece) Board {
  const std::uint32_t* lists[kMostParents];  ///< The adjacency lists of the step's parents.
  std::uint32_t parents;
  std::uint32_t fresh;      ///< How many unvisited rows await scoring.
  std::uint32_t newcomers;  ///< How many keys await merging into the beam.
  std::uint32_t reranked;   ///< How many of the beam's keys are to be ranked more precisely.
  compute::Key bound;
};

struct WalkPlan {
  RankerView ranker{};
  compute::GraphView graph{};
  std::uint32_t ef = 0;
  /// The beam's size in the last layer: `ef` if all rows are eligible, else more.
  std::uint32_t room = 0;
  std::uint32_t parents = 0;    ///< The rows expanded in each step of the last layer.
  std::uint32_t list_bits = 0;  ///< An upper layer's list has at most 2^list_bits edges.
  std::uint32_t warp_bits = 0;  ///< A walk has 2^warp_bits warps.
  bool prefetches_rows = false;

  /// After the ranker's target, shared memory holds these, in this order.
  VisitedView visited{};
  std::uint32_t board_offset = 0;
  std::uint32_t newcomers_offset = 0;
  std::uint32_t fresh_offset = 0;
  std::uint32_t beam_offset = 0;
  std::uint32_t beam_capacity = 0;

  [[nodiscard]] std::uint32_t threads(const platform::Capabilities& gpu) const {
    return gpu.warp_size << warp_bits;
  }
  [[nodiscard]] std::size_t shared_bytes() const {
    return beam_offset + std::size_t{beam_capacity} * Beam::kEntryBytes;
  }
};

struct WalkLoad {
  std::size_t walks = 0;
  std::uint32_t ef = 0;
  std::uint32_t detours = 0;  ///< Ineligible rows that a beam should have room for.
};

/// In a large batch each walk gets one warp, which keeps the memory busy. In a small one, walks
/// share out the warps that would idle.
inline std::uint32_t warps_per_walk(const platform::Capabilities& gpu, const WalkLoad& load) {
  const std::size_t most_warps = kMostWalkThreads / gpu.warp_size;
  const std::size_t beam_bytes = (std::size_t{load.ef} + load.detours) * Beam::kEntryBytes;
  const std::size_t side_by_side =
      std::min(ceil_div(load.walks, gpu.multiprocessors), gpu.shared_memory / beam_bytes);
  return static_cast<std::uint32_t>(
      std::bit_floor(most_warps / std::clamp<std::size_t>(side_by_side, 1, most_warps)));
}

/// How many candidates a step expands. Wider steps score a few rows that narrower ones would have
/// ruled out, but as those can be results too, a fifth of the beam costs next to nothing at equal
/// recall. The number must not depend on the batch size, or results would.
inline std::uint32_t parents_per_step(std::uint32_t ef, std::uint32_t degree) {
  constexpr std::uint32_t kMostEdges = 512;
  return std::clamp(ef / 5, 1U, std::min(kMostParents, kMostEdges / degree));
}

inline WalkPlan plan_walks(const platform::Capabilities& gpu, const RankerView& ranker,
                           const compute::Graph& graph, const WalkLoad& load) {
  const std::uint32_t m = std::max(graph.shape.m, 1U);  // An empty graph has m = 0.
  WalkPlan plan{
      .ranker = ranker,
      .graph = graph.view(),
      .ef = load.ef,
      .parents = parents_per_step(load.ef, 2 * m),
      .list_bits = static_cast<std::uint32_t>(std::bit_width(m - 1)),
      .warp_bits = static_cast<std::uint32_t>(std::countr_zero(warps_per_walk(gpu, load)))};
  const std::uint32_t edges = std::max(plan.parents * 2 * m, compute::kGuideWidth * m);

  // Prefetch only if the rows will stay in the cache until they are read.
  constexpr std::size_t kMostPrefetchedBytes = std::size_t{24} << 20;
  const TableView& table = ranker.scan.table;
  plan.prefetches_rows =
      load.walks * edges * (ranker.uses_sketch ? table.plane_bytes : table.row_bytes) <=
      kMostPrefetchedBytes;

  // Shared memory is carved out of the L1 cache, so a large batch gets a small visited table. So
  // does a beam that needs the room: with the large table, everything else takes up to 40 KiB.
  const std::size_t beam_bytes = (std::size_t{load.ef} + load.detours) * Beam::kEntryBytes;
  const bool has_room = beam_bytes + (40U << 10) <= gpu.shared_memory;
  const std::uint32_t word_bits = plan.warp_bits > 1 && has_room ? 12 : 10;
  plan.visited = VisitedView::make(ranker.shared_bytes(), word_bits, graph.shape.rows);
  std::uint32_t end = plan.visited.end();
  const auto take = [&](std::size_t bytes) {
    return std::exchange(end, end + static_cast<std::uint32_t>(round_up(bytes, kPieceBytes)));
  };
  plan.board_offset = take(sizeof(Board));
  plan.newcomers_offset = take((plan.threads(gpu) + gpu.warp_size) * sizeof(compute::Key));
  plan.fresh_offset = take((edges + 1) * sizeof(std::uint32_t));
  plan.beam_offset = end;
  plan.beam_capacity =
      std::min(std::max(load.ef + load.detours, compute::kGuideWidth),
               static_cast<std::uint32_t>((gpu.shared_memory - end) / Beam::kEntryBytes));
  plan.room = load.detours > 0 ? plan.beam_capacity : std::min(load.ef, plan.beam_capacity);
  return plan;
}

}  // namespace nearfield::gpu
