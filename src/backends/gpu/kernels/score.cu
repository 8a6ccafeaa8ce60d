// Writes direct scores to global memory: as a matrix for the caller, or as keys to be sorted.
//
// A warp takes a run of rows and a group of queries. Warps that run side by side take the same
// rows, so each row leaves memory once.
#include "backends/gpu/kernels/kernels.h"
#include "backends/gpu/kernels/scoring.cuh"
#include "backends/gpu/kernels/sort.h"

namespace nearfield::gpu {
namespace {

constexpr unsigned kThreads = 256;

struct ScoreArgs {
  ScanView scan;
  KeySlab slab;  ///< The queries and positions to score, and where the keys go if `scores` is null.
  float* scores;  ///< Optional: the score matrix, with the slab's stride.
};

template <class Element, unsigned kQueries>
NEARFIELD_KERNEL(kThreads, 2)
void score_kernel(const NEARFIELD_ARGUMENTS ScoreArgs args) {
  const ScanView& scan = args.scan;
  const KeySlab& slab = args.slab;
  const std::size_t groups = ceil_div(slab.lists, kQueries);
  const std::size_t items = groups * ceil_div(slab.positions, kWarpSize);
  for (std::size_t item = global_index() / kWarpSize; item < items;
       item += global_size() / kWarpSize) {
    const std::size_t first = item % groups * kQueries;
    const std::size_t position = item / groups * kWarpSize + lane_index();
    const auto query_of = [&](unsigned member) {
      return static_cast<std::uint32_t>(slab.first_list + lesser(first + member, slab.lists - 1));
    };
    const float* vectors[kQueries];
    NEARFIELD_UNROLL
    for (unsigned member = 0; member < kQueries; ++member) {
      vectors[member] = scan.queries.vector(query_of(member));
    }
    const bool inside = position < slab.positions;
    const std::uint32_t row =
        inside ? scan.row_at(query_of(0), slab.first_position + position) : compute::kNoRow;
    float merits[kQueries];
    score_rows<Element>(scan, row, vectors, merits);

    NEARFIELD_UNROLL
    for (unsigned member = 0; member < kQueries; ++member) {
      if (!inside || first + member >= slab.lists) {
        break;
      }
      const float merit = scan.queries.status(query_of(member)) == kOk ? merits[member] : NAN;
      if (args.scores != nullptr) {
        args.scores[(first + member) * slab.stride + position] =
            compute::flip_if(scan.results.lower_is_better, merit + 0.0F);
      } else {
        slab.at(first + member, position) =
            scan.key_for(query_of(member), row, merit, compute::kNoKey);
      }
    }
  }
}

template <unsigned kQueries>
void launch_score(Launcher& launcher, const ScoreArgs& args) {
  const void* entry = for_element(args.scan.table.storage, [](auto element) {
    return entry_point<score_kernel<decltype(element), kQueries>>();
  });
  launcher.run({"score", entry, kThreads},
               ceil_div(args.slab.lists, kQueries) * ceil_div(args.slab.positions, kThreads), args);
}

void score(Launcher& launcher, const ScoreArgs& args) {
  if (args.slab.lists > 1 && args.scan.allow.offsets == nullptr) {
    launch_score<kGroupSize>(launcher, args);
  } else {
    launch_score<1>(launcher, args);
  }
}

}  // namespace

void write_scores(Launcher& launcher, const ScanView& scan, float* scores) {
  const KeySlab everything{.keys = nullptr,
                           .stride = scan.positions,
                           .first_list = 0,
                           .lists = scan.queries.count,
                           .first_position = 0,
                           .positions = scan.positions};
  score(launcher, {scan, everything, scores});
}

void scan_by_sorting(Launcher& launcher, compute::Workspace& workspace, const ScanView& scan) {
  sort_keys(
      launcher, workspace, {.lists = scan.queries.count, .positions = scan.positions, .k = scan.k},
      [&](const KeySlab& slab) { score(launcher, {scan, slab, nullptr}); },
      [&](const KeySlab& sorted) { write_sorted(launcher, sorted, scan.results, scan.queries); });
}

}  // namespace nearfield::gpu
