#include "backends/gpu/batch/sketch_pass.h"

#include <algorithm>
#include <vector>

#include "backends/gpu/batch/hopper/hopper.h"
#include "backends/gpu/batch/phases.h"
#include "backends/gpu/sketch/sketch.h"

namespace nearfield::gpu {
namespace {

/// Whether the sketch saves more than it costs. The rows that it cannot rule out are scored for
/// each query apart, while the savings of a small batch are those of reading the table once.
bool is_worth_sketching(const ScanView& scan, const Tuning& tuning,
                        const compute::Workspace& workspace) {
  const TableView& table = scan.table;
  const std::uint32_t count = scan.queries.count;
  const double scored = scan.k * (4 + survivors_per_result(table));
  // Less than this cannot make up for the further launches, which take longer as k grows.
  const double least_bytes = (128 + 8.0 * scan.k) * (1 << 20) / ceil_div(count, 2 * kTileQueries);
  // One block refines each query, so a few queries take as long as one for each multiprocessor.
  const double least_rows =
      std::max(4 * scored * std::clamp(count, 128U, 250U), least_bytes / table.row_bytes);
  // Short rows are multiplied sooner than the sketch's epilogue can test them.
  constexpr std::uint32_t kLeastRowBytes = 512;
  const bool is_too_short = count > kTileQueries && table.row_bytes < kLeastRowBytes;
  if (!has_usable_sketch(table) || scan.tile_limit != nullptr ||
      (!tuning.always_reads_sketches && (table.rows < least_rows || is_too_short))) {
    return false;
  }
  // Its lists are longer, and each takes a whole tile in the first phase.
  const std::size_t capacity = capacity_for(scan, tuning, kLeastSpare, true);
  const std::size_t bytes = std::min(count, kTileQueries) * capacity * sizeof(compute::Key);
  return capacity >= kTileRows && workspace.affordable(bytes) == bytes;
}

/// The kernel that wastes least on this many queries, if any is better than the rows' prefilter.
std::optional<SketchKernel> sketch_kernel_for(const Launcher& launcher, const ScanView& scan,
                                              [[maybe_unused]] bool is_hopper) {
  const std::uint32_t count = scan.queries.count;
  const auto fits = [&](const SketchKernel& kernel) {
    return kernel.launch.shared_memory <= launcher.capabilities().shared_memory;
  };
  std::optional<SketchKernel> best;
  if (const SketchKernel portable = portable_sketch_kernel(scan.table);
      fits(portable) && count <= 2 * portable.queries) {
    best = portable;
  }
  if constexpr (hopper::kIsBuilt) {
    // Loading and merging a tile's rows takes about as long as multiplying them with 48 queries.
    const auto cost = [&](const SketchKernel& kernel) {
      return ceil_div(count, kernel.queries) * (kernel.queries + 48);
    };
    for (const SketchKernel& kernel : hopper::sketch_kernels(scan.table)) {
      if (is_hopper && fits(kernel) && (!best || cost(kernel) < cost(*best))) {
        best = kernel;
      }
    }
  }
  return best;
}

/// How many blocks should share each row, so that the tiles of queries take the fewest turns for
/// each block.
std::uint32_t sharing_blocks(std::uint32_t query_tiles, std::uint32_t blocks) {
  const auto cost = [&](std::uint32_t sharing) {
    // Each turn loads its queries, and reads the rows from memory again.
    const double turns = ceil_div(query_tiles, sharing);
    return turns / (blocks / sharing) * (1 + 0.5 / sharing);  // NOLINT(bugprone-integer-division)
  };
  std::uint32_t best = 1;
  for (std::uint32_t sharing = 2; sharing <= std::min(query_tiles, blocks); ++sharing) {
    best = cost(sharing) < cost(best) ? sharing : best;
  }
  return best;
}

}  // namespace

std::optional<SketchKernel> choose_sketch_kernel(const Launcher& launcher,
                                                 const compute::Workspace& workspace,
                                                 const ScanView& scan, bool is_hopper) {
  return is_worth_sketching(scan, launcher.tuning(), workspace)
             ? sketch_kernel_for(launcher, scan, is_hopper)
             : std::nullopt;
}

void prefilter_by_sketch(Launcher& launcher, compute::Workspace& workspace,
                         const PrefilterArgs& prefilter, const SketchKernel& kernel,
                         std::uint32_t most_tiles) {
  const ScanView& scan = prefilter.scan;
  const std::size_t count = scan.queries.count;
  const compute::Workspace::Scope scope(workspace);
  const compute::Buffer targets = workspace.take<compute::SketchTarget>(count);
  const compute::Buffer cuts = workspace.take<compute::SketchCut>(count);
  const unsigned resident = launcher.resident_blocks(kernel.launch);
  // Streaming is quickest for a batch that is bound by memory, unless rows straddle cache lines,
  // which would then be fetched twice.
  constexpr std::uint32_t kLineBytes = 128;
  const bool has_whole_lines =
      scan.table.plane_bytes % kLineBytes == 0 || kLineBytes % scan.table.plane_bytes == 0;
  // A target is no longer than the operand whose place it borrows.
  SketchPrefilterArgs args{
      .prefilter = prefilter,
      .operands = prefilter.operands,
      .targets = targets.address<compute::SketchTarget>(),
      .cuts = cuts.address<compute::SketchCut>(),
      .sharing_blocks = sharing_blocks(ceil_div(scan.queries.count, kernel.queries), resident),
      .streams_rows = count <= kTileQueries && has_whole_lines};

  const std::vector<Phase> phases = usual_phases(scan, prefilter.capacity, true);
  Phase& part = args.prefilter.phase;
  part = phases.front();
  start_sketch_prefilter(launcher, args);
  for (const Phase& phase : phases) {
    for (part = phase; part.skipped < phase.tiles; part.skipped += part.tiles) {
      part.tiles = std::min(most_tiles, phase.tiles - part.skipped);
      constexpr std::uint32_t kLeastBlockRows = 64;
      const std::uint32_t blocks =
          std::min(resident / args.sharing_blocks, part.tiles * (kTileRows / kLeastBlockRows));
      launcher.run(kernel.launch, std::size_t{blocks} * args.sharing_blocks, args);
    }
    refine_by_sketch(launcher, args);
  }
}

}  // namespace nearfield::gpu
