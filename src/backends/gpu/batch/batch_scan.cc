#include "backends/gpu/batch/batch_scan.h"

#include <algorithm>
#include <optional>

#include "backends/gpu/batch/phases.h"
#include "backends/gpu/batch/sketch_pass.h"
#include "backends/gpu/kernels/kernels.h"

namespace nearfield::gpu {
namespace {

void prefilter(Launcher& launcher, const PrefilterArgs& args, const hopper::RowMaps* row_maps) {
  if constexpr (hopper::kIsBuilt) {
    if (row_maps != nullptr) {
      hopper::prefilter(launcher, args, *row_maps);
      return;
    }
  }
  prefilter_portably(launcher, args);
}

/// The tiles that are expanded at once. More make fewer launches, and take more scratch.
std::uint32_t tiles_to_expand(const TableView& table, const Tuning& tuning,
                              const compute::Workspace& workspace) {
  const std::size_t tile_bytes = std::size_t{kTileRows} * table.code.width;
  const std::size_t wanted = std::min(table.tiles * tile_bytes, tuning.scratch_bytes / 4);
  return static_cast<std::uint32_t>(
      std::max<std::size_t>(workspace.affordable(wanted) / tile_bytes, 1));
}

/// Prefilters a phase `most_tiles` at a time, expanding those first if they have short codes.
void prefilter_phase(Launcher& launcher, PrefilterArgs args, std::uint32_t most_tiles,
                     const hopper::RowMaps* row_maps) {
  const std::uint32_t tiles = args.phase.tiles;
  for (Phase& part = args.phase; part.skipped < tiles; part.skipped += part.tiles) {
    part.tiles = std::min(most_tiles, tiles - part.skipped);
    if (args.expanded != nullptr) {
      expand_codes(launcher, args);
    }
    prefilter(launcher, args, row_maps);
  }
}

void scan_part(Launcher& launcher, compute::Workspace& workspace, const ScanView& scan,
               std::size_t capacity, const hopper::RowMaps* row_maps,
               const std::optional<SketchKernel>& sketch_kernel) {
  const compute::Workspace::Scope scope(workspace);
  const std::size_t count = scan.queries.count;
  const std::uint32_t operand_bytes = round_up(scan.table.operand_bytes(), kOperandAlignment);
  const compute::Buffer lists = workspace.take<compute::Key>(count * capacity);
  const compute::Buffer operands = workspace.take((count + kEpilogueQueries) * operand_bytes);
  const compute::Buffer terms = workspace.take<QueryTerms>(count);
  const compute::Buffer sizes = workspace.take<ListSize>(count);
  const compute::Buffer counters = workspace.take<std::uint32_t>(count + 3);
  const compute::Buffer outcomes = workspace.take<SketchOutcome>(sketch_kernel ? count : 0);
  const std::uint32_t expanded_tiles =
      scan.table.has_short_codes() ? tiles_to_expand(scan.table, launcher.tuning(), workspace) : 0;
  const compute::Buffer expanded =
      expanded_tiles > 0
          ? workspace.take(std::size_t{expanded_tiles} * kTileRows * scan.table.code.width)
          : compute::Buffer();
  auto* words = counters.address<std::uint32_t>();

  PrefilterArgs args{.scan = scan,
                     .estimator = estimator_for(scan.table),
                     .operands = operands.address(),
                     .operand_bytes = operand_bytes,
                     .terms = terms.address<QueryTerms>(),
                     .lists = lists.address<compute::Key>(),
                     .capacity = static_cast<std::uint32_t>(capacity),
                     .list_sizes = sizes.address<ListSize>(),
                     .picked = words,
                     .picked_count = words + count,
                     .distrust_all = words + count + 1,
                     .phase = {},
                     .expanded = expanded.address()};
  const auto most_tiles = static_cast<std::uint32_t>(launcher.limit().multiplying(
      expanded ? expanded_tiles : scan.table.tiles, scan.table, round_up(count, kTileQueries)));
  if (sketch_kernel) {
    args.outcomes = outcomes.address<SketchOutcome>();
    args.has_open_queries = words + count + 2;
    prefilter_by_sketch(launcher, workspace, args, *sketch_kernel, most_tiles);
  }
  start_prefilter(launcher, args);
  for (const Phase& phase : usual_phases(scan, args.capacity, false)) {
    args.phase = phase;
    prefilter_phase(launcher, args, most_tiles, row_maps);
    refine(launcher, args);
  }
  settle(launcher, workspace, args);
  scan_directly(launcher, workspace, scan,
                {.picked = args.picked, .picked_count = args.picked_count});
}

}  // namespace

void scan_batch(Launcher& launcher, compute::Workspace& workspace, const ScanView& scan,
                const hopper::RowMaps* row_maps) {
  const Tuning& tuning = launcher.tuning();
  const std::optional<SketchKernel> sketch_kernel =
      choose_sketch_kernel(launcher, workspace, scan, row_maps != nullptr);
  std::size_t capacity = capacity_for(scan, tuning, kUsualSpare, sketch_kernel.has_value());
  const std::size_t wanted =
      std::min(round_up(scan.queries.count, kTileQueries) * capacity * sizeof(compute::Key),
               tuning.scratch_bytes);
  const std::size_t bytes = workspace.affordable(wanted);
  // When memory is short, shorter lists cost less than splitting the batch into many parts.
  capacity = capacity_for(scan, tuning, std::max(kLeastSpare, kUsualSpare * bytes / wanted),
                          sketch_kernel.has_value());
  // At worst, the last kernel scores a full list for every query.
  const std::size_t fitting =
      launcher.limit().scoring(bytes / (capacity * sizeof(compute::Key)), scan.table, capacity);
  const auto most = static_cast<std::uint32_t>(std::clamp<std::size_t>(
      fitting / kTileQueries * kTileQueries, kTileQueries, kMostPartQueries));
  const std::uint32_t total = scan.queries.count;
  const std::uint32_t tile =
      sketch_kernel && most >= 2 * kTileQueries ? 2 * kTileQueries : kTileQueries;
  const std::uint32_t part = round_up(ceil_div(total, ceil_div(total, most / tile * tile)), tile);
  for (std::uint32_t first = 0; first < total; first += part) {
    scan_part(launcher, workspace, scan.part(first, std::min(part, total - first)), capacity,
              row_maps, sketch_kernel);
  }
}

}  // namespace nearfield::gpu
