#include "backends/gpu/batch/gathered_scan.h"

#include <algorithm>

#include "backends/gpu/batch/batch_scan.h"
#include "backends/gpu/kernels/kernels.h"
#include "backends/gpu/kernels/passing.h"
#include "backends/gpu/scan.h"
#include "backends/gpu/table.h"

namespace nearfield::gpu {
namespace {

/// The gathered rows as a table of one block, and the scan of that table.
ScanView gathered_view(ScanView scan, const GatherArgs& gathered) {
  TableView& table = scan.table;
  table.first = {};
  table.first.vectors = gathered.vectors;
  table.first.norms = gathered.norms;
  table.first.stride = table.row_bytes;
  table.first.rows = gathered.room;
  table.blocks = nullptr;
  table.block_count = 1;
  table.rows = gathered.room;
  table.tiles = ceil_div(gathered.room, kTileRows);
  table.centre = nullptr;
  scan.mask = gathered.filled;
  scan.positions = gathered.room;
  scan.k = std::min(scan.k, gathered.room);
  scan.tile_limit = &gathered.verdict->gathered_tiles;
  return scan;
}

void scan_copies(Launcher& launcher, compute::Workspace& workspace, const ScanView& scan,
                 bool suits_hopper) {
  hopper::RowMaps maps{};
  bool has_maps = false;
  if constexpr (hopper::kIsBuilt) {
    has_maps = suits_hopper && hopper::map_rows(scan.table, scan.table.first, maps.first);
  }
  scan_batch(launcher, workspace, scan, has_maps ? &maps : nullptr);
}

}  // namespace

std::uint32_t room_to_gather(const Launcher& launcher, const compute::Workspace& workspace,
                             const compute::ScanArgs& args) {
  const TableView& table = GpuTable::of(*args.table).view();
  // A few queries share one pass of a direct scan, which skips masked rows. Lists have the table's
  // row numbers.
  if (!args.mask || args.queries.count <= kGroupSize || args.allow || args.exclude) {
    return 0;
  }
  // A scan must be long enough to pay for more launches: on an H100, 45 µs, or 180 µs if they may
  // turn out to be in vain. Up to a tile of queries takes as long as reading the rows.
  const double work =
      static_cast<double>(table.rows) * table.dim * std::max(args.queries.count, kTileQueries);
  const double least_work = static_cast<double>(launcher.tuning().least_prefilter_work) * 128;
  const auto worthwhile = static_cast<std::size_t>(compute::kMostGatheredShare * table.rows);
  const std::size_t wanted = std::clamp<std::size_t>(args.most_passing, 1, worthwhile + 1);
  const std::size_t each = table.row_bytes + 3 * sizeof(float);
  const std::size_t room = std::min(
      worthwhile, workspace.affordable(std::min(wanted * each, kMostGatheredBytes)) / each);
  const bool pays =
      room >= wanted ? work >= least_work : args.is_uncounted && work >= 4 * least_work;
  return pays ? static_cast<std::uint32_t>(room) : 0;
}

void scan_gathered(Launcher& launcher, compute::Workspace& workspace, const compute::ScanArgs& args,
                   const GatheredScanOptions& options) {
  const compute::Workspace::Scope scope(workspace);
  ScanView scan = view_of(args);
  const std::size_t room = options.room;
  const compute::Buffer vectors = workspace.take(room * scan.table.row_bytes);
  const compute::Buffer norms = workspace.take(room * args.table->format().norm_bytes());
  const compute::Buffer numbers = workspace.take<std::uint32_t>(room);
  const compute::Buffer filled = workspace.take<std::uint32_t>(ceil_div(room, 32));
  const compute::Buffer counts = workspace.take<std::uint32_t>(CountedMask::kMostChunks);
  const compute::Buffer verdict = workspace.take<GatherVerdict>(1);
  const GatherArgs gathered{.table = scan.table,
                            .mask = count_passing(launcher, scan, counts.address<std::uint32_t>()),
                            .is_wanted = options.is_wanted,
                            .room = options.room,
                            .numbers = numbers.address<std::uint32_t>(),
                            .vectors = vectors.address(),
                            .norms = norms.address<float>(),
                            .filled = filled.address<std::uint32_t>(),
                            .verdict = verdict.address<GatherVerdict>()};
  gather_passing(launcher, gathered);

  const hopper::RowMaps* row_maps = GpuTable::of(*args.table).row_maps();
  const ScanView of_copies = gathered_view(scan, gathered);
  scan_copies(launcher, workspace, of_copies, row_maps != nullptr);
  renumber_results(launcher, of_copies, gathered.numbers);
  if (args.most_passing > room) {
    scan.tile_limit = &gathered.verdict->table_tiles;
    scan_batch(launcher, workspace, scan, row_maps);
  }
}

}  // namespace nearfield::gpu
