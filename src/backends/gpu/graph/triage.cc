#include "backends/gpu/graph/triage.h"

#include <algorithm>
#include <cmath>

#include "backends/gpu/batch/batch_scan.h"
#include "backends/gpu/batch/gathered_scan.h"
#include "backends/gpu/graph/graph.h"
#include "backends/gpu/scan.h"
#include "backends/gpu/table.h"

namespace nearfield::gpu {

Triage::Triage(Launcher& launcher, compute::Workspace& workspace, const compute::WalkArgs& args)
    : launcher_(launcher), workspace_(workspace), args_(args), first_share_(args.share) {
  const std::uint32_t queries = args.scan.queries.count;
  // In a small graph a walk may have room for every row, and then leaves no list.
  if (!args.scan.mask || args.graph->shape.rows <= kMostDetours) {
    return;
  }
  const ScanView scan = view_of(args.scan);
  if (args.most_given_up < queries && is_worth_prefiltering(scan, launcher.tuning())) {
    tile_limit_ = workspace.take<std::uint32_t>(1);
    platform::fill(tile_limit_.address(), 0, tile_limit_.size(), launcher.stream());
  }
  if (args.scan.is_uncounted && args.least_share > 0) {
    counts_ = workspace.take<std::uint32_t>(CountedMask::kMostChunks);
    mask_ = count_passing(launcher, scan, counts_.address<std::uint32_t>());
    // More room means fewer walks at once, so a large batch first tries with little.
    constexpr double kDenseShare = 0.5;
    const bool is_large = queries > 8 * launcher.capabilities().multiprocessors;
    first_share_ = std::max(args.least_share, is_large ? kDenseShare : 0);
    first_list_ = workspace.take<std::uint32_t>(queries + 1);
    pick(first_list_, first_share_, HUGE_VAL, /*is_new=*/true);
  }
}

void Triage::pick(const compute::Buffer& list, double least, double beyond, bool is_new) {
  const CountedMask& mask = mask_.value();
  pick_all_by_count(launcher_, {.mask = mask,
                                .least = static_cast<float>(least * mask.rows),
                                .beyond = static_cast<float>(beyond * mask.rows),
                                .queries = args_.scan.queries.count,
                                .list = list.address<std::uint32_t>(),
                                .is_new = is_new});
}

void Triage::add_for_sparse_walk(const compute::Buffer& list) {
  pick(list, args_.least_share, first_share_);
}

void Triage::add_unwalked(const compute::Buffer& list) {
  if (mask_) {
    pick(list, 0, args_.least_share);
  }
}

void Triage::divert(const compute::Buffer& list, std::uint32_t most) {
  if (tile_limit_) {
    divert_long_list(launcher_, {.list = list.address<std::uint32_t>(),
                                 .most = most,
                                 .flag = tile_limit_.address<std::uint32_t>(),
                                 .raised = GpuTable::of(*args_.scan.table).view().tiles});
  }
}

void Triage::scan_diverted() {
  if (!tile_limit_) {
    return;
  }
  const auto* limit = tile_limit_.address<std::uint32_t>();
  if (const std::uint32_t room = room_to_gather(launcher_, workspace_, args_.scan); room > 0) {
    scan_gathered(launcher_, workspace_, args_.scan, {.room = room, .is_wanted = limit});
    return;
  }
  ScanView scan = view_of(args_.scan);
  scan.tile_limit = limit;
  scan_batch(launcher_, workspace_, scan, GpuTable::of(*args_.scan.table).row_maps());
}

}  // namespace nearfield::gpu
