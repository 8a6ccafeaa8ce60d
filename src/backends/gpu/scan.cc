#include "backends/gpu/scan.h"

#include <algorithm>

#include "backends/gpu/batch/batch_scan.h"
#include "backends/gpu/batch/gathered_scan.h"
#include "backends/gpu/kernels/kernels.h"
#include "backends/gpu/sketch/sketch.h"
#include "backends/gpu/table.h"

namespace nearfield::gpu {
namespace {

ListsView view_of(const compute::RowLists& lists) {
  return {lists.offsets.address<std::uint64_t>(), lists.ends(),
          lists.rows.address<std::uint32_t>()};
}

/// The lanes that read one row: the most that the row keeps busy, as longer runs of adjacent bytes
/// suit the memory better. The number depends on the row length alone, so every kernel adds a row's
/// terms in the same order.
std::uint32_t default_lanes(std::uint32_t row_bytes) {
  const auto pieces = ceil_div<std::uint32_t>(row_bytes, compute::kRowAlignment);
  for (const std::uint32_t lanes : {32, 16}) {
    if (round_up(pieces, lanes) - pieces <= pieces / 16) {
      return lanes;
    }
  }
  return 8;
}

/// Whether a batch scan beats a direct scan for this many queries. The thresholds were measured on
/// an H100.
bool has_enough_queries(const ScanView& scan) {
  const std::uint32_t count = scan.queries.count;
  if (scan.table.has_short_codes()) {
    const std::uint32_t expansion_in_queries = scan.table.storage == Storage::kBit ? 16 : 4;
    return count > expansion_in_queries;
  }
  // On few queries the GEMM pass is only a little faster, and must make up for its extra launches.
  constexpr std::size_t kLeastBytesForTwo = std::size_t{2} << 30;
  constexpr std::size_t kLeastBytesForFew = std::size_t{96} << 20;
  const std::size_t bytes = std::size_t{scan.table.rows} * scan.table.row_bytes;
  if (count <= 2) {
    return count == 2 && bytes >= kLeastBytesForTwo;
  }
  return count > direct_group_size(scan) || bytes >= kLeastBytesForFew;
}

/// Whether one or two queries gain from the sketch. Until their cut is good, they read it all and
/// many rows too.
bool is_worth_sifting(const ScanView& scan, const Tuning& tuning) {
  constexpr double kRowsPerResult = 4096;
  const double least_bytes = (128 + 8.0 * scan.k) * (1 << 20);
  const double least_rows = std::max(kRowsPerResult * scan.k, least_bytes / scan.table.row_bytes);
  return has_usable_sketch(scan.table) && scan.queries.count <= kMostSketchQueries &&
         scan.allow.offsets == nullptr && scan.k > 0 && scan.k <= kMostSketchResults &&
         (tuning.always_reads_sketches || scan.table.rows >= least_rows);
}

const float* host_query(const compute::ScanArgs& args) {
  const bool is_lone = args.queries.count == 1 && are_checked_by_host(args);
  return is_lone ? args.queries.vectors.host<float>() : nullptr;
}

}  // namespace

bool is_worth_prefiltering(const ScanView& scan, const Tuning& tuning) {
  const double work = static_cast<double>(scan.table.rows) * scan.table.dim * scan.queries.count;
  return has_enough_queries(scan) && scan.allow.offsets == nullptr && scan.k > 0 &&
         work >= static_cast<double>(tuning.least_prefilter_work);
}

bool are_checked_by_host(const compute::ScanArgs& args) {
  return args.queries.vectors.host() != nullptr && !args.call_status && !args.allow &&
         !args.exclude;
}

ScanView view_of(const compute::ScanArgs& args) {
  const TableView& table = GpuTable::of(*args.table).view();
  const ScanConfig& config = args.config;
  const std::size_t positions = args.allow ? args.allow.longest : table.rows;
  return {.table = table,
          .queries = {.vectors = args.queries.vectors.address<float>(),
                      .norms = args.queries.norms.address<float>(),
                      .own_status = args.queries.status.address<std::int32_t>(),
                      .call_status = args.call_status.address<std::int32_t>(),
                      .count = args.queries.count,
                      .stride = args.table->format().target_stride()},
          .mask = args.mask.address<std::uint32_t>(),
          .allow = view_of(args.allow),
          .exclude = view_of(args.exclude),
          .positions = positions,
          .least_merit = args.least_merit,
          .k = static_cast<std::uint32_t>(std::min(args.results.width, positions)),
          .results = args.results.slots(compute::is_distance(table.metric)),
          .lanes_per_row = config.rows_per_warp != 0 ? 32 / config.rows_per_warp
                                                     : default_lanes(table.row_bytes),
          .load_width = config.load_width != 0 ? std::min(config.load_width, table.alignment)
                                               : table.alignment};
}

void run_scan(Launcher& launcher, compute::Workspace& workspace, const compute::ScanArgs& args) {
  const ScanView scan = view_of(args);
  if (scan.k > kMostSelected) {
    for_each_launch(launcher, scan, [&](std::uint32_t first, std::uint32_t count) {
      scan_by_sorting(launcher, workspace, scan.part(first, count));
    });
  } else if (!args.is_sparse && is_worth_sifting(scan, launcher.tuning())) {
    scan_sketch(launcher, workspace, scan);
  } else if (const std::uint32_t room = room_to_gather(launcher, workspace, args); room > 0) {
    scan_gathered(launcher, workspace, args, {.room = room});
  } else if (!args.is_sparse && is_worth_prefiltering(scan, launcher.tuning())) {
    scan_batch(launcher, workspace, scan, GpuTable::of(*args.table).row_maps());
  } else {
    scan_directly(launcher, workspace, scan,
                  {.block_size = args.config.block_size, .host_query = host_query(args)});
  }
}

void run_score(Launcher& launcher, const compute::ScoreArgs& args) {
  const ScanView scan = view_of({.table = args.table, .queries = args.queries});
  for_each_launch(launcher, scan, [&](std::uint32_t first, std::uint32_t count) {
    ScanView part = scan;
    part.queries = scan.queries.part(first, count);
    write_scores(launcher, part, args.scores.address<float>() + first * scan.positions);
  });
}

}  // namespace nearfield::gpu
