#include "backends/gpu/batch/batch_scan.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <vector>

#include "backends/gpu/batch/sketch_prefilter.h"
#include "backends/gpu/kernels/kernels.h"
#include "backends/gpu/knob.h"
#include "backends/gpu/sketch/sketch.h"

namespace nearfield::gpu {
namespace {

constexpr std::size_t kMostListed = std::size_t{1} << 16;

/// How much denser each phase is than the last. A phase lists about k times its growth for each
/// query. Launches dominate the cost of a small batch, and listed candidates that of a large one.
std::uint32_t growth_for(const ScanView& scan) {
  if (scan.queries.count <= kTileQueries) {
    return scan.k <= 256 ? 16 : 7;
  }
  return scan.k <= 32 ? 8 : 4;
}

/// How many times k rows a sketch's bounds leave, on random rows, which are the worst ordinary
/// case: the more dimensions, the closer together their scores are.
double survivors_per_result(const TableView& table) {
  return std::exp(0.085 * std::sqrt(table.dim));
}

/// A list's capacity: several times the expected candidates, and at least `spare`, since in sorted
/// data whole tiles can pass.
std::size_t capacity_for(const ScanView& scan, const Tuning& tuning, std::size_t spare,
                         bool by_sketch) {
  if (tuning.list_capacity != 0) {
    return tuning.list_capacity;
  }
  const double expected =
      scan.k * growth_for(scan) * (by_sketch ? survivors_per_result(scan.table) : 1);
  const auto wanted = static_cast<std::size_t>(
      std::min<double>(std::max(static_cast<double>(spare), 3 * expected), kMostListed));
  return std::min<std::size_t>(wanted, by_sketch ? scan.table.tiles * kTileRows : scan.table.rows);
}

/// The first phase has at most `first_tiles`, and no phase grows by more than `most_growth`.
std::vector<Phase> plan_phases(std::uint32_t tiles, std::uint32_t first_tiles,
                               std::uint32_t most_growth) {
  std::vector<Phase> phases;
  std::uint32_t stride = 1;
  for (std::uint32_t seen = tiles; seen > first_tiles; seen = ceil_div(tiles, stride)) {
    const std::uint32_t growth = std::min(most_growth, ceil_div(seen, first_tiles));
    phases.push_back({stride, growth, seen - ceil_div(tiles, stride * growth)});
    stride *= growth;
  }
  phases.push_back({stride, 0, ceil_div(tiles, stride)});
  std::ranges::reverse(phases);
  return phases;
}

/// The phases for queries that have no cut yet. The first one lists every row that it sees.
std::vector<Phase> usual_phases(const ScanView& scan, std::uint32_t capacity, bool by_sketch) {
  const std::uint32_t for_many = by_sketch ? std::uint32_t(knob("FIRST", 1)) : 1;
  const std::uint32_t wanted =
      scan.queries.count <= kTileQueries ? 16 : std::max(for_many, ceil_div(2 * scan.k, kTileRows));
  const std::uint32_t fitting = by_sketch ? capacity / kTileRows : ceil_div(capacity, kTileRows);
  return plan_phases(scan.table.tiles, std::clamp(fitting, 1U, wanted),
                     knob("GROWTH", growth_for(scan)));
}

/// The phases for the queries that the sketch left open. They seldom have work, so they are as few
/// as the lists allow.
std::vector<Phase> fallback_phases(const ScanView& scan, std::uint32_t capacity) {
  return plan_phases(scan.table.tiles, std::max(capacity / kTileRows, 1U),
                     std::max(capacity / (4 * scan.k), growth_for(scan)));
}

compute::Estimator estimator_for(const TableView& table) {
  if (compute::is_compressed(table.storage)) {
    return compute::Estimator::for_codes(table.metric);
  }
  // Queries are rounded to 11 significant bits, and float32 rows are truncated to them.
  const float row_error = table.storage == Storage::kF32 ? 0x1p-10F : 0.0F;
  return {table.metric, table.dim, 0x1p-11F + row_error + 0x1p-20F, kOperandScale};
}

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

/// The kernel that wastes least on this many queries, if any is better than the rows' prefilter.
std::optional<SketchKernel> sketch_kernel_for(const Launcher& launcher, const ScanView& scan,
                                              bool is_hopper) {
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
      if (is_hopper && fits(kernel) &&
          (knob("TILE", 0) ? kernel.queries == knob("TILE", 0)
                           : !best || cost(kernel) < cost(*best))) {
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

/// Runs all phases on the sketch. It fills the lists, and the outcomes of `prefilter`.
void prefilter_by_sketch(Launcher& launcher, compute::Workspace& workspace,
                         const PrefilterArgs& prefilter, const SketchKernel& kernel,
                         std::uint32_t most_tiles) {
  const ScanView& scan = prefilter.scan;
  const std::size_t count = scan.queries.count;
  const compute::Workspace::Scope scope(workspace);
  const compute::Buffer targets = workspace.take<compute::SketchTarget>(count);
  const compute::Buffer cuts = workspace.take<compute::SketchCut>(count);
  const unsigned resident = launcher.resident_blocks(kernel.launch);
  // A target is no longer than the operand whose place it borrows.
  SketchPrefilterArgs args{
      .prefilter = prefilter,
      .operands = prefilter.operands,
      .targets = targets.address<compute::SketchTarget>(),
      .cuts = cuts.address<compute::SketchCut>(),
      .sharing_blocks = sharing_blocks(ceil_div(scan.queries.count, kernel.queries), resident)};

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
  for (const Phase& phase : sketch_kernel ? fallback_phases(scan, args.capacity)
                                          : usual_phases(scan, args.capacity, false)) {
    args.phase = phase;
    prefilter_phase(launcher, args, most_tiles, row_maps);
    refine(launcher, args);
  }
  settle(launcher, workspace, args);
  scan_directly(launcher, workspace, scan,
                {.picked = args.picked, .picked_count = args.picked_count});
}

/// Whether the sketch saves more than it costs. The rows that it cannot rule out are scored for
/// each query apart, while the savings of a small batch are those of reading the table once.
bool is_worth_sketching(const ScanView& scan, const Tuning& tuning) {
  constexpr double kLeastBytes = 256 << 20;  // Less cannot make up for the further launches.
  const double scored = scan.k * (4 + survivors_per_result(scan.table));
  const double least_rows =
      std::max(4 * scored * std::min(scan.queries.count, 250U),
               kLeastBytes / scan.table.row_bytes / ceil_div(scan.queries.count, 256));
  return has_usable_sketch(scan.table) &&
         scan.table.rows >= knob("GAIN", tuning.least_sketch_gain) * least_rows;
}

}  // namespace

void scan_batch(Launcher& launcher, compute::Workspace& workspace, const ScanView& scan,
                const hopper::RowMaps* row_maps) {
  constexpr std::size_t kUsualSpare = 8192;
  constexpr std::size_t kLeastSpare = 2048;
  const Tuning& tuning = launcher.tuning();
  const std::optional<SketchKernel> sketch_kernel =
      is_worth_sketching(scan, tuning) ? sketch_kernel_for(launcher, scan, row_maps != nullptr)
                                       : std::nullopt;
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
