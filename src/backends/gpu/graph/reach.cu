// The operations that find unreachable rows and reconnect them.
#include "backends/gpu/graph/graph.h"
#include "backends/gpu/platform/intrinsics.cuh"
#include "compute/linking.h"

namespace nearfield::gpu {
namespace {

using compute::kNoRow;

constexpr unsigned kSpliceThreads = 256;

struct SpreadArgs {
  compute::GraphView graph;
  std::uint32_t* reached;
  std::uint32_t* followed;
  std::uint32_t* advanced;
};

/// Sets a bit, and returns whether it was clear. Most are set already, and a plain load finds that
/// more cheaply than an atomic.
NEARFIELD_DEVICE bool set_bit(std::uint32_t* bits, std::uint32_t row) {
  const std::uint32_t bit = 1U << (row % 32);
  return (bits[row / 32] & bit) == 0 && (atomic_or(bits + row / 32, bit) & bit) == 0;
}

/// Each lane takes an edge. Returns the row that was newly reached if there is just one, else
/// kNoRow.
NEARFIELD_DEVICE std::uint32_t follow(const SpreadArgs& args, std::uint32_t row) {
  if (lane_index() == 0) {
    atomic_or(args.followed + row / 32, 1U << (row % 32));
  }
  const std::uint32_t degree = args.graph.degree(0);
  std::uint32_t news = 0;
  std::uint32_t newest = kNoRow;
  for (std::uint32_t slot = lane_index(); slot - lane_index() < degree; slot += kWarpSize) {
    const std::uint32_t next = slot < degree ? args.graph.list(0, row)[slot] : kNoRow;
    if (const LaneMask lanes = ballot(next != kNoRow && set_bit(args.reached, next)); lanes != 0) {
      news += count_lanes(lanes);
      newest = shuffle(next, first_lane(lanes));
    }
  }
  return news == 1 ? newest : kNoRow;
}

/// A warp takes the rows of one bitmap word. It follows a chain of single edges to its end, which
/// would otherwise take a launch for each row.
NEARFIELD_KERNEL(kWarpSize, 16) void spread_kernel(const NEARFIELD_ARGUMENTS SpreadArgs args) {
  for (std::uint32_t word = block_index(); word < ceil_div(args.graph.rows, 32);
       word += grid_size()) {
    // Other warps change these words, so the lanes agree on one reading.
    std::uint32_t due = shuffle(args.reached[word] & ~args.followed[word], 0);
    if (due != 0 && lane_index() == 0) {
      *args.advanced = 1;
    }
    for (; due != 0; due &= due - 1) {
      for (std::uint32_t row = word * 32 + first_lane(due); row != kNoRow;) {
        row = follow(args, row);
      }
    }
  }
}

struct SpliceArgs {
  compute::GraphView graph;
  const compute::Edge* edges;
  std::size_t count;
};

NEARFIELD_KERNEL(kSpliceThreads, 1) void splice_kernel(const NEARFIELD_ARGUMENTS SpliceArgs args) {
  for (std::size_t edge = global_index(); edge < args.count; edge += global_size()) {
    compute::splice_edge(args.graph, args.edges, args.count, edge);
  }
}

}  // namespace

void spread_reach(Launcher& launcher, const compute::SpreadArgs& args) {
  launcher.run(
      {"spread", entry_point<spread_kernel>(), launcher.capabilities().warp_size},
      ceil_div(args.graph->shape.rows, 32),
      SpreadArgs{args.graph->view(), args.reached.address<std::uint32_t>(),
                 args.followed.address<std::uint32_t>(), args.advanced.address<std::uint32_t>()});
}

void splice_rows(Launcher& launcher, const compute::SpliceArgs& args) {
  launcher.run({"splice", entry_point<splice_kernel>(), kSpliceThreads},
               ceil_div(args.count, kSpliceThreads),
               SpliceArgs{args.graph->view(), args.edges.address<compute::Edge>(), args.count});
}

}  // namespace nearfield::gpu
